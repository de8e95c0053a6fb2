#pragma once

#include <cstddef>
#include <span>

#include "capture/footprint.h"
#include "capture/probe.h"
#include "capture/target.h"

namespace cairn {

// The kernel clears all of a map's memory as it makes it, which is much of what a short recording
// costs. So a smaller job gets smaller maps, where that loses nothing.
struct BpfSizes {
  uint32_t cpu_ring_bytes = 0;
  uint32_t hand_over_ring_bytes = 0;
  uint32_t table_entries = 0;

  size_t table_bytes() const {
    return offsetof(cairn_fast_tables, entries) + table_entries * sizeof(uint32_t);
  }
};

BpfSizes ChooseBpfSizes(const Target& target, std::span<const Probe> probes, size_t cpus,
                        const Footprint& footprint);

}  // namespace cairn
