#pragma once

#include <string>
#include <vector>

#include "base/address.h"

namespace cairn {

// A line of /proc/PID/maps.
struct MappedRegion {
  ProcessRange range;
  FileOffset offset;
  bool executable = false;
  uint64_t device = 0;  // The minor number is in the upper half.
  uint64_t inode = 0;
  std::string path;  // Empty for anonymous memory.
};

// Those that start below the limit, in address order. Empty if the task has gone, or may not be
// read.
std::vector<MappedRegion> ReadProcessMaps(uint32_t task,
                                          ProcessAddress limit = ProcessAddress(UINT64_MAX));

}  // namespace cairn
