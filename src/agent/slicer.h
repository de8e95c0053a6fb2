#pragma once

#include "ingest/segments/segment_gauge.h"
#include "profile/facts.h"

namespace cairn {

// Some seconds of samples, as a recording that stands alone.
struct Slice {
  ProfileBuilder builder;
  uint64_t cpu_samples = 0;  // By their weight.
  uint64_t off_cpu_samples = 0;
  uint64_t stacks = 0;
  uint64_t broken_stacks = 0;
  uint64_t lost_samples = 0;
  std::vector<std::string> containers;
};

// Cuts a session's samples into slices. The session's own tables last for many slices, so that a
// frame is checked and named once, and each slice gets a copy of what it needs. Its CPU samples
// gain a count, which is over one where the agent has lowered its rate. The replay thread owns it.
class Slicer {
 public:
  // `period` is that of a sample at the full rate.
  Slicer(Ingest& ingest, Nanoseconds period);

  // Ends the open slice at `time`, unless the last is still being named or a walk is stuck.
  bool TryCut(Nanoseconds time);
  // The slice that was cut, once its frames have names.
  std::optional<Slice> TakeNamed();
  // For when the session has ended. Gives what is left.
  std::vector<Slice> Finish(Nanoseconds end);
  // By how many seconds the machine's clock has jumped since the last call.
  double TakeClockStep() { return std::exchange(clock_step_, 0); }

 private:
  struct Cut {
    Slice slice;
    std::vector<EventBlock> events;  // Their stacks are the session's; all else is the slice's.
  };

  void CutAt(Nanoseconds time);
  void CopyFacts(Nanoseconds time, ProfileBuilder& to);
  Slice Complete();

  Ingest& ingest_;
  const Nanoseconds period_;
  const std::string series_;
  SegmentGauge gauge_;
  std::vector<Process> processes_;  // These two by the session's IDs.
  std::vector<Thread> threads_;
  std::optional<size_t> most_threads_;
  Nanoseconds from_ = 0;  // Of the open slice.
  std::optional<int64_t> clock_offset_;
  double clock_step_ = 0;
  facts::Sums sums_;  // At that time.
  std::optional<Cut> cut_;
};

}  // namespace cairn
