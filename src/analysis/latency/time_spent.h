#pragma once

#include <array>
#include <map>

#include "analysis/latency/thread_times.h"
#include "analysis/stacks/call_paths.h"

namespace cairn {

enum class CpuState : uint8_t { kRunning, kBlocked, kReady };
inline constexpr std::array kCpuStates = {CpuState::kRunning, CpuState::kBlocked, CpuState::kReady};

std::string_view NameOf(CpuState state);

// Where threads spent some intervals.
class TimeSpent {
 public:
  struct Place {
    CpuState state = CpuState::kRunning;
    PathId path = 0;
    double time = 0;  // These two are in nanoseconds.
    double usual = 0;
  };

  TimeSpent(const ThreadTimes& times, CallPaths& paths) : times_(times), paths_(paths) {}

  void Add(ThreadId thread, Interval interval);
  // Exact, from the switches.
  Nanoseconds TotalOf(CpuState state) const { return totals_.at(static_cast<size_t>(state)); }
  // The innermost paths that each took `least` more than they do in one of the intervals of
  // `usual`, which may be null. The longest comes first.
  std::vector<Place> StandOut(const TimeSpent* usual, double least) const;

 private:
  // The running time is shared among the samples.
  std::map<PathId, double> TimesOf(CpuState state) const;

  const ThreadTimes& times_;
  CallPaths& paths_;
  size_t intervals_ = 0;
  std::array<Nanoseconds, kCpuStates.size()> totals_{};
  std::array<std::map<PathId, double>, kCpuStates.size()> by_path_;
};

}  // namespace cairn
