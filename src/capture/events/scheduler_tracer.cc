#include "capture/events/scheduler_tracer.h"

#include "capture/bpf/protocol.h"
#include "capture/events/awaited_locks.h"
#include "capture/events/blocked_threads.h"
#include "capture/events/call_events.h"
#include "capture/events/outside_wakers.h"
#include "capture/running_tasks.h"
#include "profile/waits.h"

namespace cairn {
namespace {

template <typename T>
T PayloadOf(const RawEvent& event) {
  return ByteReader(event.payload, "a scheduler event").Read<T>();
}

// A tracepoint's record starts with its type, and then flags that come from the preempt count.
cairn_context ContextOfTracepoint(Bytes record) {
  enum : uint8_t { kHardirq = 0x08, kSoftirq = 0x10, kNmi = 0x40 };
  ByteReader in(record, "a tracepoint");
  in.Read<uint16_t>();
  const auto flags = in.Read<uint8_t>();
  if ((flags & (kHardirq | kNmi)) != 0) return CAIRN_IN_HARDIRQ;
  return (flags & kSoftirq) != 0 ? CAIRN_IN_SOFTIRQ : CAIRN_IN_TASK;
}

class SchedulerTracer : public Tracer {
 public:
  SchedulerTracer(std::span<const WantedEvent> events, TraceContext& context)
      : context_(context),
        ingest_(context.ingest),
        outside_(context.ingest),
        blocked_(context.ingest),
        locks_(context) {
    for (const WantedEvent& event : events) {
      if (std::get<SchedulerRecipe>(event.recipe) == SchedulerRecipe::kSwitches) {
        joiner_.emplace(ingest_.builder(), /*with_locks=*/true);
        switch_stacks_ = event.with_stack;
      } else {
        wake_kind_ =
            ingest_.builder().AddKind({event.name,
                                       {{"woken", FieldType::kThread},
                                        {std::string(waits::kWakerKindField), FieldType::kText}}});
        wake_stacks_ = event.with_stack;
      }
    }
    if (switch_stacks_ || wake_kind_) context.kernel_frames.Load();
    if (joiner_) AddSwitchHooks();
    if (switch_stacks_) context.probes.push_back(blocked_.RegistersProbe());
    AddWakeHook();
  }

  void Start() override { has_started_ = true; }

  void Update() override { locks_.Update(); }

  // A thread that stays blocked throughout makes no event of its own.
  void JoinRunningTasks() override {
    if (!joiner_ || !ProcShowsOwnNamespace()) return;
    for (const auto& [tid, pid] : context_.followed.pid_by_tid) {
      if (auto departure = blocked_.DepartureOf({pid, tid}, switch_stacks_)) {
        departure->lock = locks_.OfBlocked({pid, tid});
        joiner_->SwitchOut(Track({pid, tid}), 0, *departure, SwitchState::kBlocked);
      }
    }
  }

  void AddOpenEvents(Nanoseconds now) override {
    if (!joiner_) return;
    for (const auto& [tid, pid] : context_.followed.pid_by_tid) {
      if (!threads_.contains(tid)) Track({pid, tid});
    }
    WaitJoiner(*joiner_).Finish(ingest_.SinceStart(now));
  }

 private:
  void AddSwitchHooks() {
    Probe out{.name = std::string(waits::kEvent),
              .user_stack = switch_stacks_,
              .kernel_stack = switch_stacks_,
              .kinds = {joiner_->kind()},
              .hook = Hook::kSwitchOut};
    out.handle = [this](const RawEvent& event) {
      const auto [kernel_tid, state] = PayloadOf<cairn_switch>(event);
      SwitchOut(event, kernel_tid, static_cast<SwitchState>(state), LockIn(event));
    };
    Probe in{.name = out.name, .user_stack = false, .kernel_stack = false, .hook = Hook::kSwitchIn};
    in.handle = [this](const RawEvent& event) {
      const TaskId task = TaskOf(event, PayloadOf<cairn_switch>(event).kernel_tid);
      SwitchIn(task, event);
    };
    context_.probes.insert(context_.probes.end(), {out, in});
    context_.followed.on_pause.emplace_back([this](uint32_t pid, Nanoseconds time, bool is_paused) {
      for (const auto& [tid, owner] : context_.followed.pid_by_tid) {
        // The thread that asks runs, and so does any other that has not switched yet.
        if (owner == pid && !forked_at_.contains(tid))
          joiner_->SetPaused(Track({pid, tid}), time, is_paused);
      }
    });
    context_.followed.on_fork.emplace_back([this](const ForkRecord& fork) {
      const Nanoseconds time = ingest_.SinceStart(fork.time);
      if (has_started_ && time > 0) forked_at_[fork.child.tid] = time;
    });
  }

  std::shared_ptr<AwaitedLock> LockIn(const RawEvent& event) {
    ByteReader in(event.payload, "a scheduler event");
    in.Read<cairn_switch>();
    if (in.done()) return nullptr;
    const auto call = in.Read<cairn_blocked_call>();
    return locks_.Of(event.stack.task, event.stack.time, call,
                     JoinPath(AsText(in.Take(in.remaining()))));
  }

  // The hook is needed even without ReadyThread: a wake is where blocked time becomes ready time.
  void AddWakeHook() {
    Probe probe{.name = "ReadyThread",
                .user_stack = wake_stacks_,
                .kernel_stack = wake_kind_.has_value(),
                .loss = &losses::kWakes,
                .hook = Hook::kWake};
    if (wake_kind_) probe.kinds = {*wake_kind_};
    probe.handle = [this](const RawEvent& event) {
      const auto wake = PayloadOf<cairn_wake>(event);
      if (wake.tid == 0) return;
      Wake(event, {wake.pid, wake.tid}, static_cast<cairn_context>(wake.context), wake.waker_name);
    };
    probe.without_bpf = [this, kinds = probe.kinds] {
      return std::vector{SwitchTracepoint(), WakeTracepoint(kinds)};
    };
    context_.probes.push_back(std::move(probe));
  }

  Probe SwitchTracepoint() {
    const Tracepoint tracepoint = context_.tracefs.Get("sched:sched_switch");
    Probe probe = tracepoint.MakeProbe(switch_stacks_);
    probe.attributes.context_switch = 1;
    if (joiner_) probe.kinds = {joiner_->kind()};
    probe.handle = [this, tid = tracepoint.FieldNamed("prev_pid"),
                    state = tracepoint.FieldNamed("prev_state")](const RawEvent& event) {
      constexpr int64_t kSleepingStates = 0xff;
      // Its exit has been announced.
      if (!context_.followed.Has(event.stack.task.tid)) return;
      if (event.payload.empty()) return SwitchIn(event.stack.task, event);
      const bool blocked = (state.Number(event.payload) & kSleepingStates) != 0;
      SwitchOut(event, tid.Number(event.payload),
                blocked ? SwitchState::kBlocked : SwitchState::kPreempted);
    };
    // A task's perf events end before its last switch.
    context_.followed.on_exit.emplace_back([this](const ExitRecord& exit) {
      if (joiner_) Leave(exit.task, exit.time, {}, SwitchState::kExited, kNoCpu);
    });
    return probe;
  }

  // Timers and other processes wake threads too, so it watches the whole machine.
  Probe WakeTracepoint(const std::vector<KindId>& kinds) {
    const Tracepoint tracepoint = context_.tracefs.Get("sched:sched_waking");
    Probe probe = tracepoint.MakeProbe(wake_stacks_);
    probe.kernel_stack = wake_kind_.has_value();
    probe.kinds = kinds;
    probe.loss = &losses::kWakes;
    probe.any_task = true;
    probe.handle = [this, field = tracepoint.FieldNamed("pid"),
                    same_ids = InFirstPidNamespace()](RawEvent event) {
      const auto tid_in = [&](const TracepointField& from) -> uint32_t {
        const auto kernel_tid = static_cast<uint32_t>(from.Number(event.payload));
        const auto known = by_kernel_tid_.find(kernel_tid);
        return same_ids ? kernel_tid : (known != by_kernel_tid_.end() ? known->second.tid : 0);
      };
      const uint32_t tid = tid_in(field);
      const auto woken = context_.followed.pid_by_tid.find(tid);
      if (woken == context_.followed.pid_by_tid.end()) return;
      // perf gives -1 for an ID that an exiting thread has given up. Every tracepoint has the
      // kernel's.
      TaskId& waker = event.stack.task;
      if (waker.tid == UINT32_MAX) waker.tid = tid_in({.offset = 4, .size = 4});
      if (waker.pid == UINT32_MAX || waker.tid == 0) waker.pid = waker.tid;
      Wake(event, {woken->second, tid}, ContextOfTracepoint(event.payload), "");
    };
    return probe;
  }

  // A thread that is nearly gone is reported as its process.
  TaskId TaskOf(const RawEvent& event, uint32_t kernel_tid) {
    const TaskId task = event.stack.task;
    TaskId& known = by_kernel_tid_.try_emplace(kernel_tid, task).first->second;
    if (task.tid != task.pid || (task.pid != 0 && task.pid != known.pid)) known = task;
    return known;
  }

  // A thread that was not seen to get a CPU has been running since the start, or since its fork.
  ThreadKey Track(TaskId task, bool running = true) {
    ThreadKey key = ingest_.ThreadOf(task);
    const auto [known, added] = threads_.try_emplace(task.tid, key);
    const auto fork = forked_at_.extract(task.tid);
    if (added && ingest_.StateOf(task).process->is_paused) joiner_->SetPaused(key, 0, true);
    if (added && running) joiner_->SwitchIn(key, fork ? fork.mapped() : 0);
    if (known->second.serial() != key.serial())
      joiner_->Rename(std::exchange(known->second, key), key);
    return key;
  }

  void Leave(TaskId task, Nanoseconds time, Departure departure, SwitchState state, uint32_t cpu) {
    if (forked_at_.contains(task.tid)) ingest_.AddLoss(losses::kSwitchIns, 1);
    joiner_->SwitchOut(Track(task), ingest_.SinceStart(time), std::move(departure), state, cpu);
    ingest_.AddLoss(losses::kSwitchIns, joiner_->TakeLostSwitchIns());
    if (state == SwitchState::kExited) threads_.erase(task.tid);
  }

  void SwitchOut(const RawEvent& event, uint32_t kernel_tid, SwitchState state,
                 std::shared_ptr<AwaitedLock> lock = nullptr) {
    StackRecord record = event.stack;
    record.task = TaskOf(event, kernel_tid);
    if (state == SwitchState::kExited) by_kernel_tid_.erase(kernel_tid);
    if (!joiner_) return;
    if (switch_stacks_) record.kernel = context_.kernel_frames.WithoutProbe(record.kernel);
    Departure departure = ingest_.Depart(record);
    departure.lock = std::move(lock);
    Leave(record.task, record.time, std::move(departure), state, event.cpu);
  }

  void SwitchIn(TaskId task, const RawEvent& event) {
    if (!joiner_) return;
    Ingest::Arrive(ingest_.StateOf(task));
    joiner_->SwitchIn(Track(task, false), ingest_.SinceStart(event.stack.time), event.cpu);
  }

  Waker Identify(const RawEvent& event, TaskId woken, cairn_context context,
                 std::string_view name) {
    StackRecord record = event.stack;
    record.kernel = context_.kernel_frames.WithoutProbe(record.kernel);
    Waker waker{context_.kernel_frames.ClassifyWake(context, record.kernel)};
    if (waker.kind == WakerKind::kThread) {
      waker.thread = context_.followed.Has(record.task.tid) || threads_.contains(record.task.tid)
                         ? ingest_.ThreadOf(record.task)
                         : outside_.Introduce(record.task, name, record.time);
    }
    if (!waker.thread || record.task.pid == 0)
      record = {record.time, woken, StackEnd::kNoUserStack, record.kernel};
    if (wake_stacks_) waker.stack = ingest_.StackOf(record);
    return waker;
  }

  void Wake(const RawEvent& event, TaskId woken, cairn_context context,
            std::string_view waker_name) {
    const Nanoseconds time = ingest_.SinceStart(event.stack.time);
    const Waker waker = wake_kind_ ? Identify(event, woken, context, waker_name) : Waker();
    const ThreadKey thread = ingest_.ThreadOf(woken);
    if (joiner_) joiner_->Wake(thread, time, waker);
    if (!wake_kind_ || ingest_.StateOf(woken).process->is_paused) return;
    // Timers and interrupts belong to no thread, so they are listed under the one that they woke.
    ProfileBuilder& builder = ingest_.builder();
    const std::array<int64_t, 2> values = {thread.IdIn(builder),
                                           builder.String(NameOf(waker.kind))};
    AddKeyedEvent(builder, *wake_kind_,
                  {time, waker.thread.value_or(thread), waker.stack, event.cpu}, values);
  }

  TraceContext& context_;
  Ingest& ingest_;
  OutsideWakers outside_;
  BlockedThreads blocked_;
  AwaitedLocks locks_;
  std::optional<WaitJoiner> joiner_;
  std::optional<KindId> wake_kind_;
  bool switch_stacks_ = false;
  bool wake_stacks_ = false;
  bool has_started_ = false;
  absl::flat_hash_map<uint32_t, Nanoseconds> forked_at_;  // For threads that have yet to run.
  absl::flat_hash_map<uint32_t, TaskId> by_kernel_tid_;
  absl::flat_hash_map<uint32_t, ThreadKey> threads_;
};

}  // namespace

std::unique_ptr<Tracer> TraceScheduler(std::span<const WantedEvent> events, TraceContext& context) {
  return std::make_unique<SchedulerTracer>(events, context);
}

}  // namespace cairn
