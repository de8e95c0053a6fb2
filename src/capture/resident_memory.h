#pragma once

#include "machine/binaries/binary_catalog.h"

namespace cairn {

// Makes all threads that start later allocate from one heap. In any other, glibc keeps up to 64 MB
// of freed memory out of malloc_trim's reach, so each worker would hold what its largest job took.
void ShareOneHeap();

// Gives back freed memory, and unmaps the pages of binaries that were read for their rules. Those
// stay in the page cache, and few are read again.
class MemoryShedder {
 public:
  // A frugal one lets the memory grow less, but waits longer while it does not.
  explicit MemoryShedder(bool is_frugal = false)
      : most_growth_((is_frugal ? 5 : 48) << 20),
        longest_wait_((is_frugal ? 60 : 5) * kSecond),
        next_own_code_(is_frugal ? 0 : kEndOfTime) {}

  void ShedIfDue(const BinaryCatalog& binaries);

 private:
  uint64_t most_growth_;
  Nanoseconds longest_wait_;
  Nanoseconds next_own_code_;             // When to unmap the pages of Cairn and its libraries too.
  uint64_t least_resident_ = UINT64_MAX;  // Since the last time.
  Nanoseconds last_time_ = Now();
};

}  // namespace cairn
