#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "analysis/waiting/switch_rows.h"

namespace cairn {

struct Interval {
  Nanoseconds from = 0;
  Nanoseconds to = 0;

  Nanoseconds length() const { return to - from; }
  // It is empty if they do not overlap.
  Interval Within(Interval other) const {
    const Nanoseconds start = std::max(from, other.from);
    return {start, std::max(start, std::min(to, other.to))};
  }
};

// What some threads did at some times, in memory. The profile must outlive it.
class ThreadTimes {
 public:
  struct Sample {
    Nanoseconds time = 0;
    StackId stack = 0;
    Nanoseconds period = 0;
  };
  // A thread has woken a waiter of a futex.
  struct Release {
    Nanoseconds time = 0;
    ThreadId thread = 0;
    StackId stack = 0;
  };
  struct Wanted {
    std::vector<Interval> of_all;
    absl::flat_hash_map<ThreadId, std::vector<Interval>> by_thread;
  };

  ThreadTimes(const Profile& profile, Wanted wanted);

  bool has_switches() const { return has_switches_; }
  // These give what overlaps the interval, in time order, and perhaps a switch on either side.
  std::span<const SwitchRow> SwitchesIn(ThreadId thread, Interval interval) const;
  std::span<const Sample> SamplesIn(ThreadId thread, Interval interval) const;
  // Those of the wait's futex that went to other waiters during it, in time order.
  std::span<const Release> ReleasesDuring(const SwitchRow& wait) const;

 private:
  const Profile& profile_;
  absl::flat_hash_map<std::pair<ProcessId, uint64_t>, std::vector<Release>> releases_;
  bool has_switches_ = false;
  absl::flat_hash_map<ThreadId, std::vector<SwitchRow>> switches_;
  absl::flat_hash_map<ThreadId, std::vector<Sample>> samples_;
};

}  // namespace cairn
