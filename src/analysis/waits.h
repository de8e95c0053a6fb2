#pragma once

#include <absl/functional/function_ref.h>

#include <set>
#include <string_view>
#include <vector>

#include "analysis/query/selection.h"
#include "analysis/waiting/wait_site.h"

namespace cairn {

struct WaitTimes {
  uint64_t count = 0;
  Nanoseconds blocked = 0;
  Nanoseconds ready = 0;
  Nanoseconds longest = 0;
  uint64_t open = 0;  // Those that outlasted the recording.
  // Whose the longest was, and when, as far as it lies in the range.
  ThreadId longest_thread = 0;
  Nanoseconds longest_from = 0;

  Nanoseconds total() const { return blocked + ready; }
  void Add(const WaitTimes& other);
};

struct WakerTotal {
  std::string_view kind;  // "thread", "timer" or "interrupt".
  std::set<ThreadId> threads;
  StackId stack = 0;
  WaitTimes times;
};

// The waits in one state, on one path of functions.
struct WaitTotal {
  std::set<ThreadId> threads;
  StackId stack = 0;
  std::string_view state;
  WaitKind kind = WaitKind::kOther;
  WaitTimes times;
  std::vector<WakerTotal> wakers;
  std::vector<std::pair<std::string_view, WaitTimes>> locks;
};

struct LockTotal {
  std::string_view name;
  WaitKind kind = WaitKind::kIdle;
  std::set<ThreadId> threads;
  StackId stack = 0;  // Of the longest wait.
  WaitTimes times;
};

// Lists are longest first, but the last two have their idle waits at the end. Texts point into the
// profile.
struct WaitSummary {
  WaitTimes blocking;
  WaitTimes preemption;
  std::vector<WaitTotal> by_thread;  // Each of these, and of their wakers, has at most one thread.
  std::vector<WaitTotal> by_stack;
  std::vector<LockTotal> by_lock;
  bool has_wakers = false;
  uint64_t lost = 0;
};

// A wait counts for as much of it as lies in the selected range. With the weight "wait", "ready" or
// "count", that is what orders the lists. Throws an Error if no context switches were recorded.
WaitSummary SummarizeWaits(const Profile& profile, const Selection& selection);

// Calls visit(thread, time) for each run on a CPU, cut to the filter's range. Returns false if the
// profile has no context switches with CPU times.
bool ForEachRun(const Profile& profile, const EventFilter& filter,
                absl::FunctionRef<void(ThreadId, Nanoseconds)> visit);

}  // namespace cairn
