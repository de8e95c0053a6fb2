#pragma once

#include <vector>

#include "profile/segment_part.h"

namespace cairn {

// Sums what goes into a recording's file, so that `record` reports what `info` will find there.
class WrittenTotals {
 public:
  // `segment` is what the part was taken from.
  void Add(const SegmentPart& part, const Profile& segment);
  void StartSegment() { ends_.clear(); }

  uint64_t events() const { return events_; }
  uint64_t lost() const { return lost_; }
  uint64_t stacks() const { return stacks_; }
  uint64_t broken() const { return broken_; }
  // What the CPU samples stand for. Absent unless they are taken by a clock.
  std::optional<Nanoseconds> sampled_cpu() const { return sampled_cpu_; }

 private:
  std::vector<StackEnd> ends_;  // By StackId.
  uint64_t events_ = 0;
  uint64_t lost_ = 0;
  uint64_t stacks_ = 0;
  uint64_t broken_ = 0;
  std::optional<Nanoseconds> sampled_cpu_;
};

}  // namespace cairn
