#include "shim/held_pages.h"

#include <algorithm>

namespace cairn::heap {

void HeldPages::Hold(uint64_t page) {
  Slot& slot = SlotOf(page);
  uint64_t state = slot.load(std::memory_order_relaxed);
  const auto raised = [&] {
    if (!IsOf(state, page)) return page << kPageShift | 1;
    return (state & kMostHolds) < kMostHolds ? state + 1 : state;
  };
  while (!slot.compare_exchange_weak(state, raised())) {
  }
  if (!IsOf(state, page) && (state & kIsReliedOn) != 0) ++losses_;
}

void HeldPages::Drop(uint64_t page, uint64_t holds) {
  Slot& slot = SlotOf(page);
  uint64_t state = slot.load(std::memory_order_relaxed);
  while (IsOf(state, page)) {
    const bool is_last = (state & kMostHolds) <= holds;
    if (!slot.compare_exchange_weak(state, is_last ? 0 : state - holds)) continue;
    if (is_last && (state & kIsReliedOn) != 0) ++losses_;
    return;
  }
}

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
