#include "shim/held_pages.h"

#include <algorithm>

namespace cairn::heap {

void HeldPages::DropRange(uint64_t start, uint64_t bytes) {
  const uint64_t first = start / kPageSize;
  const uint64_t pages = WholePages(bytes) / kPageSize;
  for (uint64_t i = 0; i < std::min(pages, kSlots); ++i) {
    const uint64_t page = SlotOf(first + i).load(std::memory_order_relaxed) >> kPageShift;
    if (page - first < pages) Drop(page, kMostHolds);
  }
}

void HeldPages::NoteRegion(const Change& change) {
  // An allocator's first arena may be huge, and is filled from its start.
  constexpr uint64_t kMostPages = kSlots / 4;
  switch (change.operation) {
    case Operation::kMap:
    case Operation::kRemap:
      for (uint64_t i = 0; i < std::min(change.bytes / kPageSize, kMostPages); ++i)
        Hold(change.address / kPageSize + i);
      return;
    case Operation::kUnmap:
    case Operation::kReserve:
    case Operation::kWithdrawRange: return DropRange(change.address, change.bytes);
    default: return;
  }
}

}  // namespace cairn::heap
