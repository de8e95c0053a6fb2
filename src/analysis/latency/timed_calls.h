#pragma once

#include <map>
#include <span>
#include <vector>

#include "analysis/query/selection.h"

namespace cairn {

inline constexpr std::string_view kSystemCallField = "syscall";

// An event that has a duration: a call, a span, a system call or a disk request.
struct TimedCall {
  ThreadId thread = 0;
  StackId stack = 0;
  Nanoseconds from = 0;
  Nanoseconds to = 0;
  int64_t group = 0;            // System calls are compared only with those of their name.
  std::vector<int64_t> values;  // Empty for a typical one.

  Nanoseconds duration() const { return to - from; }
};

struct DurationBin {
  Nanoseconds from = 0;
  Nanoseconds to = 0;
  uint64_t count = 0;
};

struct CallDurations {
  // The least duration that this percentage of them do not exceed. There must be some.
  Nanoseconds Percentile(double percent) const;
  // Their edges are 1, 2, 5, 10, 20 microseconds and so on.
  std::vector<DurationBin> Bins() const;

  std::vector<Nanoseconds> sorted;
  uint64_t open = 0;
  std::vector<TimedCall> slowest;  // The slowest first.
  // By group, for those of the slowest: up to 2,000 calls from the middle half.
  std::map<int64_t, std::vector<TimedCall>> typical;
};

// The kinds that have a duration and any events. The program's own come first, and then that
// with the longest event.
std::vector<const EventSet*> TimedKindsOf(const Profile& profile);

// Of the calls that begin in the filter's range. Throws an Error if the kind has no duration.
// The slowest are chosen among those whose durations lie in the bin.
CallDurations MeasureCalls(const EventSet& events, const EventFilter& filter, size_t limit,
                           DurationBin listed = {0, kEndOfTime});

// The function, the span's text, the system call, or else the kind's name.
std::string NameOfCall(const Profile& profile, const EventKind& kind, const TimedCall& call);

}  // namespace cairn
