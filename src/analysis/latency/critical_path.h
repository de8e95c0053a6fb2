#pragma once

#include "analysis/latency/time_spent.h"
#include "analysis/waiting/wait_site.h"

namespace cairn {

// Part of what a call waited for.
struct PathStep {
  CpuState state = CpuState::kBlocked;
  ThreadId thread = 0;
  PathId path = 0;
  Nanoseconds time = 0;
  // The rest is for blocked time.
  uint64_t count = 0;
  std::vector<Interval> parts;  // When that was.
  WaitKind kind = WaitKind::kOther;
  std::string_view lock;
  bool is_exclusive = false;    // Then whoever released the lock has held it.
  std::string_view waker_kind;  // As in profile/waits.h. Empty if it was not seen to be woken.
  std::string_view device;
  // The thread that ended the wait, or else the lock's holder, and what it did in that time.
  std::optional<ThreadId> awaited;
  PathId waker_path = 0;
  std::vector<PathStep> meanwhile;
};

// The thread's blocked time in the interval, with what each waker did meanwhile, and so on. Steps
// of under `least` are left out, and the longest comes first.
std::vector<PathStep> FollowWakers(const ThreadTimes& times, CallPaths& paths, ThreadId thread,
                                   Interval interval, Nanoseconds least);

}  // namespace cairn
