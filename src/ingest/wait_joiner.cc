#include "ingest/wait_joiner.h"

#include <algorithm>

#include "profile/waits.h"

namespace cairn {
namespace {

// A wake can start on another CPU while the thread is still on its way out.
constexpr Nanoseconds kLongestOvertaking = 100 * kMicrosecond;

constexpr size_t kWakerStackIndex = 7;

EventKind SwitchKind(bool with_locks) {
  EventKind kind{std::string(waits::kEvent),
                 {{std::string(waits::kWaitField), FieldType::kDuration},
                  {std::string(waits::kReadyField), FieldType::kDuration},
                  {std::string(kCpuField), FieldType::kDuration},
                  {std::string(waits::kStateField), FieldType::kText},
                  {std::string(kOpenField), FieldType::kNumber},
                  {std::string(waits::kWakerKindField), FieldType::kText},
                  {std::string(waits::kWakerField), FieldType::kThread},
                  {std::string(waits::kWakerStackField), FieldType::kStack},
                  {std::string(waits::kLockField), FieldType::kText},
                  {std::string(waits::kLockAddressField), FieldType::kAddress},
                  {std::string(waits::kHolderField), FieldType::kThread}}};
  if (!with_locks) kind.fields.resize(kWakerStackIndex + 1);
  return kind;
}

}  // namespace

std::string_view NameOf(WakerKind kind) {
  constexpr std::array<std::string_view, 5> kNames = {"", "thread", "timer", "interrupt",
                                                      waits::kGilHolder};
  return kNames.at(static_cast<size_t>(kind));
}

WaitJoiner::WaitJoiner(ProfileBuilder& builder, bool with_locks)
    : builder_(builder),
      kind_(builder.AddKind(SwitchKind(with_locks))),
      with_locks_(with_locks),
      states_{TextKey(waits::kBlocked), TextKey(waits::kPreempted), TextKey(waits::kExited),
              TextKey(waits::kRunning)} {
  for (size_t kind = 0; kind < waker_kinds_.size(); ++kind) {
    waker_kinds_[kind] = TextKey(NameOf(static_cast<WakerKind>(kind)));
  }
}

void WaitJoiner::SwitchOut(const ThreadKey& thread, Nanoseconds time, Departure departure,
                           SwitchState state, uint32_t cpu) {
  Timeline next{.thread = thread,
                .off_cpu = state,
                .since = time,
                .stack = std::move(departure.stack),
                .cpu = cpu,
                .holder = state == SwitchState::kBlocked ? std::move(departure.holder) : nullptr,
                .lock = std::move(departure.lock)};
  if (const auto found = timelines_.find(thread.serial()); found != timelines_.end()) {
    const Timeline& last = found->second;
    if (last.off_cpu) {
      // Its switch in was lost, so only the time up to the wake is known.
      Emit(last, last.woken.value_or(last.since), false);
      // A thread that was found blocked may have been woken just before the start.
      lost_switch_ins_ += last.since > 0 ? 1 : 0;
    } else {
      next.ran = time - std::min(time, last.since);
      if (state == SwitchState::kBlocked && last.woken &&
          *last.woken + kLongestOvertaking >= time) {
        next.woken = last.woken;
        next.waker = last.waker;
      }
    }
  }
  if (state == SwitchState::kExited) {
    Emit(next, time, false);
    timelines_.erase(thread.serial());
    paused_.erase(thread.serial());
  } else {
    timelines_[thread.serial()] = std::move(next);
  }
}

void WaitJoiner::Wake(const ThreadKey& thread, Nanoseconds time, const Waker& waker) {
  const auto found = timelines_.find(thread.serial());
  if (found == timelines_.end()) return;
  Timeline& timeline = found->second;
  if (timeline.off_cpu == SwitchState::kPreempted) return;
  if (timeline.off_cpu && timeline.woken > timeline.since) return;
  timeline.woken = time;
  timeline.waker = waker;
}

void WaitJoiner::SwitchIn(const ThreadKey& thread, Nanoseconds time, uint32_t cpu,
                          std::optional<StackKey> stack) {
  Timeline& timeline = timelines_[thread.serial()];
  if (stack) timeline.stack = *std::move(stack);
  if (timeline.off_cpu) Emit(timeline, time, false);
  timeline = {.thread = thread, .since = time, .cpu = cpu};
}

void WaitJoiner::Rename(const ThreadKey& from, const ThreadKey& to) {
  auto node = timelines_.extract(from.serial());
  if (!node) return;
  node.mapped().thread = to;
  if (paused_.erase(from.serial()) > 0) paused_.insert(to.serial());
  timelines_[to.serial()] = std::move(node.mapped());
}

void WaitJoiner::Finish(Nanoseconds end) {
  std::vector<std::pair<uint64_t, Timeline>> left(timelines_.begin(), timelines_.end());
  std::ranges::sort(left, {}, &std::pair<uint64_t, Timeline>::first);
  for (const auto& [serial, timeline] : left) EmitUpTo(timeline, end);
  timelines_.clear();
  AddDeferred(kEndOfTime);
}

void WaitJoiner::SetPaused(const ThreadKey& thread, Nanoseconds time, bool is_paused) {
  if (const auto found = timelines_.find(thread.serial()); found != timelines_.end()) {
    EmitUpTo(found->second, time);
    found->second.since = time;
    found->second.ran = 0;
  }
  if (is_paused) {
    paused_.insert(thread.serial());
  } else {
    paused_.erase(thread.serial());
  }
}

void WaitJoiner::EmitUpTo(const Timeline& timeline, Nanoseconds end) {
  if (timeline.off_cpu) return Emit(timeline, end, true);
  const Nanoseconds ran = end - std::min(end, timeline.since);
  Emit({.thread = timeline.thread, .since = end, .ran = ran, .cpu = timeline.cpu}, end, false);
}

void WaitJoiner::Emit(const Timeline& timeline, Nanoseconds end, bool open) {
  if (paused_.contains(timeline.thread.serial())) return;
  constexpr Nanoseconds kPatience = 10 * kSecond;
  if (timeline.holder && timeline.waker.kind != WakerKind::kThread) {
    deferred_.push_back({timeline, end, open});
  } else {
    Add(timeline, end, open);
  }
  AddDeferred(end - std::min(end, kPatience));
}

void WaitJoiner::AddDeferred(Nanoseconds given_up) {
  for (; !deferred_.empty(); deferred_.pop_front()) {
    auto& [timeline, end, open] = deferred_.front();
    const LockHolder& holder = *timeline.holder;
    if (!holder.thread && end >= given_up) return;
    if (holder.thread) timeline.waker = {WakerKind::kGilHolder, holder.thread, holder.stack};
    Add(timeline, end, open);
  }
}

void WaitJoiner::Add(const Timeline& timeline, Nanoseconds end, bool open) {
  end = std::max(end, timeline.since);
  const Nanoseconds ready_from = timeline.off_cpu == SwitchState::kBlocked
                                     ? std::clamp(timeline.woken.value_or(end), timeline.since, end)
                                     : timeline.since;
  const Waker& waker = timeline.waker;
  const AwaitedLock* lock = timeline.lock.get();
  const std::array<int64_t, 11> values = {
      static_cast<int64_t>(ready_from - timeline.since),
      static_cast<int64_t>(end - ready_from),
      static_cast<int64_t>(timeline.ran),
      (timeline.off_cpu ? states_.at(static_cast<size_t>(*timeline.off_cpu)) : states_.back())
          .IdIn(builder_),
      open ? 1 : 0,
      waker_kinds_.at(static_cast<size_t>(waker.kind)).IdIn(builder_),
      waker.thread ? int64_t{waker.thread->IdIn(builder_)} : -1,
      0,
      lock != nullptr ? lock->name->IdIn(builder_) : 0,
      lock != nullptr ? static_cast<int64_t>(lock->address) : 0,
      lock != nullptr && lock->holder ? int64_t{lock->holder->IdIn(builder_)} : -1};
  AddKeyedEvent(builder_, kind_, {timeline.since, timeline.thread, timeline.stack, timeline.cpu},
                std::span(values).first(with_locks_ ? values.size() : kWakerStackIndex + 1),
                &waker.stack, kWakerStackIndex);
}

}  // namespace cairn
