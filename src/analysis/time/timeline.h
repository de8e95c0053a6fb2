#pragma once

#include <vector>

#include "analysis/query/view.h"

namespace cairn {

// A stretch in which a thread was busy. Selecting from `from` to `to` gives all its events.
struct Burst {
  Nanoseconds from = 0;
  Nanoseconds to = 0;
  uint64_t weight = 0;
};

struct Activity {
  uint32_t id = 0;  // A ProcessId or a ThreadId.
  uint64_t weight = 0;
  std::vector<uint64_t> bins;  // They add up to the weight.
};

struct ThreadActivity : Activity {
  std::vector<Burst> bursts;  // In time order.
};

struct ProcessActivity : Activity {
  std::vector<ThreadActivity> threads;
};

// A view's weight over time. Lists are heaviest first, and leave out what weighs nothing.
struct Timeline {
  Nanoseconds from = 0;
  Nanoseconds to = 0;
  // The weights are nanoseconds of CPU time, each spread over the time before its event.
  bool is_cpu = false;
  bool has_maxima = false;  // See HeapTimeline.
  uint64_t weight = 0;
  std::vector<ProcessActivity> processes;

  Timeline() = default;
  Timeline(const View& view, size_t bin_count);
};

// The selection, with CPU time as its weight if it names none and the events have it.
Selection PreferCpuTime(const Profile& profile, Selection selection);

}  // namespace cairn
