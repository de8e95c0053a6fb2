#pragma once

#include "shim/allocators.h"
#include "shim/byte_picker.h"

namespace cairn::heap {

// Chooses which of one thread's changes --heap-sample sends. Regions and pools are all sent.
class Sampler {
 public:
  // Around the handling of each call that took no shortcut. What the allocator asks of itself
  // meanwhile takes none either.
  void BeginCall();
  void EndCall();

  // Returns zero to drop the change, and else how many allocations it stands for. Of a realloc, it
  // may leave only the release.
  uint64_t Weigh(Change& change);

 private:
  uint64_t WeighAllocation(const Change& change);

  BytePicker picker_;
  uint32_t image_ = 0;  // A forked child must not pick what its siblings do.
  uint32_t calls_ = 0;
  uint64_t withdrawn_ = 0;  // A sampled block that the call in progress may yet keep.
};

}  // namespace cairn::heap
