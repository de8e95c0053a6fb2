#pragma once

#include "capture/footprint.h"
#include "machine/binaries/binary_catalog.h"

namespace cairn {

// Makes all threads that start later allocate from one heap. In any other, glibc keeps up to 64 MB
// of freed memory out of malloc_trim's reach, so each worker would hold what its largest job took.
void ShareOneHeap();

// Gives back freed memory, and unmaps the pages of binaries that were read for their rules. Those
// stay in the page cache, and few are read again.
class MemoryShedder {
 public:
  explicit MemoryShedder(const Footprint& footprint = {})
      : most_growth_(footprint.most_growth_bytes),
        longest_wait_(footprint.longest_shedding_wait),
        next_own_code_(footprint.sheds_own_code ? 0 : kEndOfTime) {}

  void ShedIfDue(const BinaryCatalog& binaries);

 private:
  uint64_t most_growth_;
  Nanoseconds longest_wait_;
  Nanoseconds next_own_code_;             // When to unmap the pages of Cairn and its libraries too.
  uint64_t least_resident_ = UINT64_MAX;  // Since the last time.
  Nanoseconds last_time_ = Now();
};

}  // namespace cairn
