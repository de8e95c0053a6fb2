#include "analysis/latency/time_spent.h"

#include <algorithm>

#include "analysis/waiting/wait_site.h"

namespace cairn {

std::string_view NameOf(CpuState state) {
  constexpr std::array<std::string_view, kCpuStates.size()> kNames = {"running", "blocked",
                                                                      "ready"};
  return kNames.at(static_cast<size_t>(state));
}

void TimeSpent::Add(ThreadId thread, Interval interval) {
  ++intervals_;
  for (const SwitchRow& row : times_.SwitchesIn(thread, interval)) {
    const std::array<Interval, kCpuStates.size()> parts = {
        {{row.ran_from, row.left}, {row.left, row.woken}, {row.woken, row.resumed}}};
    for (size_t i = 0; i < parts.size(); ++i) {
      const Nanoseconds length = parts.at(i).Within(interval).length();
      totals_.at(i) += length;
      if (length > 0 && kCpuStates.at(i) != CpuState::kRunning)
        by_path_.at(i)[InProgram(paths_, paths_.PathOf(row.stack))] += static_cast<double>(length);
    }
  }
  for (const ThreadTimes::Sample& sample : times_.SamplesIn(thread, interval))
    by_path_.front()[paths_.PathOf(sample.stack)] += static_cast<double>(sample.period);
}

std::map<PathId, double> TimeSpent::TimesOf(CpuState state) const {
  std::map<PathId, double> times = by_path_.at(static_cast<size_t>(state));
  if (state != CpuState::kRunning || !times_.has_switches()) return times;
  const auto ran = static_cast<double>(TotalOf(state));
  double sampled = 0;
  for (const auto& [path, time] : times) sampled += time;
  if (sampled == 0) return {{CallPaths::kEmpty, ran}};
  for (auto& [path, time] : times) time *= ran / sampled;
  return times;
}

std::vector<TimeSpent::Place> TimeSpent::StandOut(const TimeSpent* usual, double least) const {
  std::vector<Place> places;
  for (const CpuState state : kCpuStates) {
    std::map<PathId, Place> open;
    for (const auto& [path, time] : TimesOf(state)) open[path].time = time;
    for (const auto& [path, time] :
         usual != nullptr ? usual->TimesOf(state) : std::map<PathId, double>())
      open[path].usual = time / static_cast<double>(usual->intervals_);
    // A callee has a higher ID than its caller, which gets all that is too little to stand out.
    while (!open.empty()) {
      const auto node = open.extract(std::prev(open.end()));
      const Place& place = node.mapped();
      if (place.time - place.usual >= least) {
        places.push_back({state, node.key(), place.time, place.usual});
      } else if (node.key() != CallPaths::kEmpty) {
        Place& caller = open[paths_.nodes()[node.key()].caller];
        caller.time += place.time;
        caller.usual += place.usual;
      }
    }
  }
  std::ranges::stable_sort(places, std::greater(),
                           [](const Place& place) { return place.time - place.usual; });
  return places;
}

}  // namespace cairn
