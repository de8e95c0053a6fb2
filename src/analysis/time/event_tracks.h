#pragma once

#include <map>
#include <vector>

#include "analysis/query/selection.h"

namespace cairn {

struct EventTrack {
  enum class Shape : uint8_t {
    kEvents,    // How many began in each bin.
    kHeap,      // The most bytes that were live.
    kResident,  // The most bytes that were in RAM.
    kLosses,    // How many were lost.
  };

  Shape shape = Shape::kEvents;
  KindId kind = 0;
  uint64_t count = 0;
  std::vector<double> bins;
  Nanoseconds peak_time = 0;  // For the heap.
  // For events that last: the mean number in progress.
  std::vector<double> lasting;
  // For events that have names, as markers do: that of the longest one to begin in a bin.
  std::map<size_t, StringId> names;
};

// Over the selection's range: the losses of each kind that has any, and the selected events of each
// kind but CPU samples and context switches, which TaskTracks shows.
std::vector<EventTrack> EventTracks(const Profile& profile, const Selection& selection,
                                    size_t bins);

}  // namespace cairn
