#pragma once

#include <vector>

#include "analysis/query/selection.h"

namespace cairn {

// One thread's spans, timed calls or marks of one kind. Those that overlap are on different levels,
// so a span that lies inside another is on the level after it.
struct SpanTrack {
  struct Span {
    Nanoseconds from = 0;
    Nanoseconds to = 0;
    StringId name = 0;   // Zero for a call, which has the name of its kind.
    uint64_t count = 1;  // It is the longest of so many that begin in one bin.
  };

  static constexpr size_t kMaxLevels = 4;
  static constexpr size_t kMaxTracks = 60;

  ThreadId thread = 0;
  KindId kind = 0;
  std::vector<std::vector<Span>> levels;
  uint64_t count = 0;  // With those that are too deep for a level.
};

// Over the selection's range, for all threads. Past the limit, only selected threads get a track.
std::vector<SpanTrack> SpanTracks(const Profile& profile, const Selection& selection, size_t bins);

}  // namespace cairn
