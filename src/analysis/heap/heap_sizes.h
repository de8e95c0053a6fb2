#pragma once

#include <optional>

#include "analysis/time/timeline.h"

namespace cairn {

// The live bytes over time. A bin has their maximum, and a weight is the peak, so neither adds up.
// Throws an Error if the profile has no heap events.
Timeline HeapTimeline(const Profile& profile, const Selection& selection, size_t bin_count);

// What the selected processes had in RAM, together.
struct ResidentSizes {
  std::vector<uint64_t> bins;  // Each has its maximum.
  uint64_t peak = 0;
  uint64_t anonymous_peak = 0;  // Without files and shared memory.
  // At the last reading in the range at which any of them lived.
  uint64_t last = 0;
  uint64_t anonymous_last = 0;
};

// Absent if the recording has no reading of them up to the range's end. The bins stop with the
// range or the recording, unless `end` is given.
std::optional<ResidentSizes> ResidentSizesOf(const Profile& profile, const Selection& selection,
                                             size_t bin_count = 1,
                                             std::optional<Nanoseconds> end = std::nullopt);

}  // namespace cairn
