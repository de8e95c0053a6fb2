#pragma once

#include "ingest/ingest.h"

namespace cairn {

// A segment is sealed once it has gained this much. Its tables stay in memory until then.
struct SegmentLimits {
  size_t stacks = 2'000'000;
  size_t frames = 500'000;
  size_t strings = 500'000;
  // The frames, stacks and names of these are dead weight.
  size_t closed_modules = 512;
  Nanoseconds age = kEndOfTime;
  // How long the replay may stop for the last walks of a segment, and again for its last names.
  // Generated code that comes and goes meanwhile cannot be read.
  Nanoseconds patience = 10 * kMillisecond;
};

// Tells when the open segment has reached its limits.
class SegmentGauge {
 public:
  SegmentGauge(Ingest& ingest, SegmentLimits limits) : ingest_(ingest), limits_(limits) {}

  bool IsFull() const;
  // Ingest::TryCompleteSegment, unless that has failed a moment ago.
  bool TryComplete(Ingest::Naming naming = Ingest::Naming::kMayRetry);
  // Ingest::StartSegment. What the new segment takes over does not count.
  void StartSegment();

 private:
  Ingest& ingest_;
  const SegmentLimits limits_;
  size_t stacks_ = kFirstStack;  // These four are as they were at the segment's start.
  size_t frames_ = 0;
  size_t strings_ = 0;
  Nanoseconds time_ = Now();
  Nanoseconds next_attempt_ = 0;
};

}  // namespace cairn
