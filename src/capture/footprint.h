#pragma once

#include <cstdint>

#include "base/clock.h"

namespace cairn {

// How much memory and CPU time a recorder spends in order to lose nothing.
struct Footprint {
  uint32_t least_cpu_ring_bytes = 1 << 20;
  // Any job can have stacks of megabytes, several of which must fit.
  uint32_t least_hand_over_bytes = 32 << 20;
  uint32_t task_ring_bytes = 2 << 20;
  bool has_large_tables = true;  // If all processes are recorded.
  // Otherwise each new mapping wakes the recorder. If it is set, the draining thread also does the
  // replay, which skips the processes that have no events.
  bool waits_for_timer = false;
  Nanoseconds longest_sleep = 50 * kMillisecond;  // Between two drains of the rings.

  // Freed memory is given back once the process has grown by this much, or after this time.
  uint64_t most_growth_bytes = 48 << 20;
  Nanoseconds longest_shedding_wait = 5 * kSecond;
  bool sheds_own_code = false;
};

// For a recording at a low rate that must cost little.
inline constexpr Footprint kFrugal = {.least_cpu_ring_bytes = 256 << 10,
                                      .least_hand_over_bytes = 4 << 20,
                                      .task_ring_bytes = 1 << 20,
                                      .has_large_tables = false,
                                      .waits_for_timer = true,
                                      .longest_sleep = 100 * kMillisecond,
                                      .most_growth_bytes = 5 << 20,
                                      .longest_shedding_wait = 60 * kSecond,
                                      .sheds_own_code = true};

}  // namespace cairn
