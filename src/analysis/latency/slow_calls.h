#pragma once

#include "analysis/latency/path_words.h"
#include "analysis/latency/timed_calls.h"
#include "base/json.h"

namespace cairn {

inline constexpr std::array<std::pair<std::string_view, double>, 6> kPercentiles = {
    {{"min", 0}, {"p50", 50}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}, {"max", 100}}};

// The start of what `cairn slowest --json` prints: the percentiles and the histogram.
Json DurationsJson(const EventKind& kind, const CallDurations& calls);

// Explains the slowest calls. All that it is given must outlive it.
class SlowCalls {
 public:
  struct Explanation {
    TimeSpent spent;
    std::vector<TimeSpent::Place> places;
    std::vector<PathStep> path;
    bool has_typical = false;
  };

  SlowCalls(const Profile& profile, const EventKind& kind, const CallDurations& calls);

  const EventKind& kind() const { return kind_; }
  const CallPaths& paths() const { return paths_; }
  bool has_switches() const { return times_.has_switches(); }

  Explanation Explain(const TimedCall& call);
  Json ToJson(const TimedCall& call, StackForm form = StackForm::kFrames);
  bool IsSet(const TimedCall& call, std::string_view field) const;
  // Whether a field says something that the rest of the report does not.
  bool IsShown(size_t field, const TimedCall& call) const;

 private:
  const Profile& profile_;
  const EventKind& kind_;
  CallPaths paths_;
  ThreadTimes times_;
  std::map<int64_t, TimeSpent> typical_;
};

}  // namespace cairn
