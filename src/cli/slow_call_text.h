#pragma once

#include "analysis/latency/critical_path.h"
#include "analysis/latency/timed_calls.h"
#include "cli/output.h"

namespace cairn {

// Explains the slowest calls, as text or as JSON. All that it is given must outlive it.
class SlowCallText {
 public:
  SlowCallText(const Profile& profile, const EventKind& kind, const CallDurations& calls);

  bool has_switches() const { return times_.has_switches(); }
  Json ToJson(const TimedCall& call);
  void Print(const TimedCall& call, size_t rank, Output& out);

 private:
  struct Explanation {
    TimeSpent spent;
    std::vector<TimeSpent::Place> places;
    std::vector<PathStep> path;
    bool has_typical = false;
  };

  Explanation Explain(const TimedCall& call);
  bool IsSet(const TimedCall& call, std::string_view field) const;
  // Whether a field says something that the rest of the report does not.
  bool IsShown(size_t field, const TimedCall& call) const;
  Json ToJson(const std::vector<PathStep>& steps) const;
  void Print(const std::vector<PathStep>& steps, const std::string& indent, Output& out) const;
  // Innermost first, on one line.
  std::string ChainOf(PathId path, size_t most_frames) const;
  std::string WakerOf(const PathStep& step) const;
  std::string SentenceOf(const PathStep& first) const;

  const Profile& profile_;
  const EventKind& kind_;
  CallPaths paths_;
  ThreadTimes times_;
  std::map<int64_t, TimeSpent> typical_;
};

}  // namespace cairn
