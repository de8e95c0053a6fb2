#include "ingest/wait_joiner.h"

#include <algorithm>

#include "profile/waits.h"

namespace cairn {
namespace {

// A wake can start on another CPU while the thread is still on its way out.
constexpr Nanoseconds kLongestOvertaking = 100 * kMicrosecond;

EventKind SwitchKind() {
  return {std::string(waits::kEvent),
          {{std::string(waits::kWaitField), FieldType::kDuration},
           {std::string(waits::kReadyField), FieldType::kDuration},
           {std::string(kCpuField), FieldType::kDuration},
           {std::string(waits::kStateField), FieldType::kText},
           {std::string(waits::kOpenField), FieldType::kNumber},
           {std::string(waits::kWakerKindField), FieldType::kText},
           {std::string(waits::kWakerField), FieldType::kThread},
           {std::string(waits::kWakerStackField), FieldType::kStack}}};
}

}  // namespace

std::string_view NameOf(WakerKind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"", "thread", "timer", "interrupt"};
  return kNames.at(static_cast<size_t>(kind));
}

WaitJoiner::WaitJoiner(ProfileBuilder& builder)
    : builder_(builder),
      kind_(builder.AddKind(SwitchKind())),
      states_{builder.String(waits::kBlocked), builder.String(waits::kPreempted),
              builder.String(waits::kExited), builder.String(waits::kRunning)} {
  for (size_t kind = 0; kind < waker_kinds_.size(); ++kind) {
    waker_kinds_[kind] = builder.String(NameOf(static_cast<WakerKind>(kind)));
  }
}

void WaitJoiner::SwitchOut(ThreadId thread, Nanoseconds time, StackId stack, SwitchState state,
                           uint32_t cpu) {
  Timeline next{.off_cpu = state, .since = time, .stack = stack, .cpu = cpu};
  if (const auto found = timelines_.find(thread); found != timelines_.end()) {
    const Timeline& last = found->second;
    if (last.off_cpu) {
      // Its switch in was lost, so only the time up to the wake is known.
      Emit(thread, last, last.woken.value_or(last.since), false);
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
    Emit(thread, next, time, false);
    timelines_.erase(thread);
  } else {
    timelines_[thread] = next;
  }
}

void WaitJoiner::Wake(ThreadId thread, Nanoseconds time, const Waker& waker) {
  const auto found = timelines_.find(thread);
  if (found == timelines_.end()) return;
  Timeline& timeline = found->second;
  if (timeline.off_cpu == SwitchState::kPreempted) return;
  if (timeline.off_cpu && timeline.woken > timeline.since) return;
  timeline.woken = time;
  timeline.waker = waker;
}

void WaitJoiner::SwitchIn(ThreadId thread, Nanoseconds time, uint32_t cpu,
                          std::optional<StackId> stack) {
  Timeline& timeline = timelines_[thread];
  timeline.stack = stack.value_or(timeline.stack);
  if (timeline.off_cpu) Emit(thread, timeline, time, false);
  timeline = {.since = time, .cpu = cpu};
}

void WaitJoiner::Rename(ThreadId from, ThreadId to) {
  if (const auto node = timelines_.extract(from)) timelines_[to] = node.mapped();
}

void WaitJoiner::Finish(Nanoseconds end) {
  std::vector<std::pair<ThreadId, Timeline>> left(timelines_.begin(), timelines_.end());
  std::ranges::sort(left, {}, &std::pair<ThreadId, Timeline>::first);
  for (auto& [thread, timeline] : left) {
    if (!timeline.off_cpu) {
      timeline = {.since = end, .ran = end - std::min(end, timeline.since), .cpu = timeline.cpu};
    }
    Emit(thread, timeline, end, timeline.off_cpu.has_value());
  }
  timelines_.clear();
}

void WaitJoiner::Emit(ThreadId thread, const Timeline& timeline, Nanoseconds end, bool open) {
  end = std::max(end, timeline.since);
  const Nanoseconds ready_from = timeline.off_cpu == SwitchState::kBlocked
                                     ? std::clamp(timeline.woken.value_or(end), timeline.since, end)
                                     : timeline.since;
  const Waker& waker = timeline.waker;
  const std::array<int64_t, 8> values = {
      static_cast<int64_t>(ready_from - timeline.since),
      static_cast<int64_t>(end - ready_from),
      static_cast<int64_t>(timeline.ran),
      timeline.off_cpu ? states_.at(static_cast<size_t>(*timeline.off_cpu)) : states_.back(),
      open ? 1 : 0,
      waker_kinds_.at(static_cast<size_t>(waker.kind)),
      waker.thread ? int64_t{*waker.thread} : -1,
      waker.stack};
  builder_.AddEvent(kind_, {timeline.since, thread, timeline.stack, timeline.cpu, values});
}

}  // namespace cairn
