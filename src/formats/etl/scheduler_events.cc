#include <absl/container/flat_hash_set.h>

#include "formats/etl/context.h"
#include "ingest/wait_joiner.h"
#include "profile/waits.h"

namespace cairn::etl {
namespace {

SwitchState StateOf(uint8_t windows_state) {
  enum State : uint8_t { kTerminated = 4, kWaiting = 5, kTransition = 6 };
  if (windows_state == kTerminated) return SwitchState::kExited;
  return windows_state == kWaiting || windows_state == kTransition ? SwitchState::kBlocked
                                                                   : SwitchState::kPreempted;
}

class SchedulerReader : public EventReader {
 public:
  explicit SchedulerReader(Context& context) : context_(context) {}

  bool Prepare(const Record& record) override {
    if (record.hook == Hook::kSwitch) {
      // The stack is that of the thread that arrives: where it had stopped.
      context_.stacks.Expect(record, Payload(record).U32());
      if (!joiner_) joiner_.emplace(context_.builder);
    } else if (record.hook == Hook::kReadyThread) {
      context_.stacks.Expect(record, record.tid);
    }
    return record.hook == Hook::kSwitch || record.hook == Hook::kReadyThread;
  }

  void Read(const Record& record) override {
    if (record.hook == Hook::kSwitch) Switch(record);
    if (record.hook == Hook::kReadyThread) Ready(record);
    if (record.hook == Hook::kThreadEnd)
      ending_.insert(Payload(record).Read<std::array<uint32_t, 2>>()[1]);
    if (record.hook == Hook::kThreadStart)
      ending_.erase(Payload(record).Read<std::array<uint32_t, 2>>()[1]);
  }

  void Finish(Nanoseconds end) override {
    if (joiner_) joiner_->Finish(end);
  }

 private:
  void Switch(const Record& record) {
    constexpr size_t kStateIndex = 6;
    Payload in(record);
    const auto [arriving, leaving] = in.Read<std::array<uint32_t, 2>>();
    const SwitchState logged = StateOf(in.Take(kStateIndex + 1).back());
    // A compact switch does not tell a thread's exit from its being preempted.
    const bool exits = logged == SwitchState::kPreempted && ending_.contains(leaving);
    const SwitchState state = exits ? SwitchState::kExited : logged;
    const Nanoseconds time = context_.TimeOf(record);
    running_[record.cpu] = arriving;
    if (leaving != 0) {
      joiner_->SwitchOut(ThreadKey(context_.ThreadOf(record, leaving)), time, {}, state,
                         record.cpu);
    }
    if (arriving == 0) return;
    const ThreadId thread = context_.ThreadOf(record, arriving);
    joiner_->SwitchIn(ThreadKey(thread), time, record.cpu,
                      StackKey(context_.stacks.Intern(record, thread)));
  }

  void Ready(const Record& record) {
    constexpr uint8_t kFromDpc = 1;
    Payload in(record);
    const ThreadId woken = context_.ThreadOf(record, in.U32());
    const bool from_dpc = (in.Take(3).back() & kFromDpc) != 0;
    uint32_t tid = record.tid != kNoTask ? record.tid : context_.stacks.ThreadOf(record);
    if (tid == kNoTask) tid = running_.try_emplace(record.cpu, kNoTask).first->second;
    const ThreadId thread = context_.ThreadOf(record, tid);
    // A DPC only borrows the thread that it interrupts.
    Waker waker{WakerKind::kInterrupt, std::nullopt,
                StackKey(context_.stacks.Intern(record, thread))};
    if (!from_dpc && tid != 0) waker = {WakerKind::kThread, ThreadKey(thread), waker.stack};
    if (!from_dpc && tid == kNoTask) waker = {};
    if (joiner_) joiner_->Wake(ThreadKey(woken), context_.TimeOf(record), waker);
    if (!ready_) {
      ready_ =
          context_.builder.AddKind({"ReadyThread",
                                    {{"woken", FieldType::kThread},
                                     {std::string(waits::kWakerKindField), FieldType::kText}}});
    }
    const std::array<int64_t, 2> values = {woken, context_.builder.String(NameOf(waker.kind))};
    context_.builder.AddEvent(
        *ready_, {context_.TimeOf(record), thread, waker.stack.id(), record.cpu, values});
  }

  Context& context_;
  std::optional<WaitJoiner> joiner_;
  std::optional<KindId> ready_;
  absl::flat_hash_set<uint32_t> ending_;
  absl::flat_hash_map<uint16_t, uint32_t> running_;  // By CPU.
};

}  // namespace

std::unique_ptr<EventReader> SchedulerEvents(Context& context) {
  return std::make_unique<SchedulerReader>(context);
}

}  // namespace cairn::etl
