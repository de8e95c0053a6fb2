#pragma once

#include <atomic>

#include "shim/system.h"

namespace cairn::heap {

// Knows pages that are sure to be mapped, so that the kernel need not be asked before each read:
// those in which a live block starts, and those of the program's regions. That a page could be read
// earlier proves nothing, since the C library gives memory back by calls that the shim cannot see.
//
// A page's count may be too low, as when another page takes its slot, but never too high. It starts
// as zeros, and any thread may call it.
class HeldPages {
 public:
  // A change that takes memory away must come before the call that does so.
  void Note(const Change& change) {
    switch (change.operation) {
      case Operation::kAllocate:
      case Operation::kReallocate:
        if (change.address != 0 && change.bytes != 0) Hold(change.address / kPageSize);
        return;
      case Operation::kRelease:
      case Operation::kWithdrawBlock: return Drop(change.address / kPageSize, 1);
      default: return NoteRegion(change);
    }
  }
  void DropRange(uint64_t start, uint64_t bytes);

  // If it is true, life() changes once the page may go.
  bool Has(uint64_t address) {
    Slot& slot = SlotOf(address / kPageSize);
    uint64_t state = slot.load(std::memory_order_relaxed);
    while (IsOf(state, address / kPageSize)) {
      if ((state & kIsReliedOn) != 0 || Replace(slot, state, state | kIsReliedOn)) return true;
    }
    return false;
  }
  uint64_t life() const { return losses_.load(std::memory_order_relaxed); }

 private:
  // Zero, or a page's number, then kIsReliedOn, then a count that is not zero.
  using Slot = std::atomic<uint64_t>;
  static constexpr uint64_t kSlots = 1 << 18;
  static constexpr uint64_t kIsReliedOn = 1 << 16;
  static constexpr uint64_t kMostHolds = kIsReliedOn - 1;
  static constexpr int kPageShift = 17;

  static bool IsOf(uint64_t state, uint64_t page) {
    return state != 0 && state >> kPageShift == page;
  }
  // As compare_exchange_weak, which takes as long as the rest of Note does.
  static bool Replace(Slot& slot, uint64_t& state, uint64_t next) {
    if (HasThreads()) return slot.compare_exchange_weak(state, next);
    slot.store(next, std::memory_order_relaxed);
    return true;
  }
  Slot& SlotOf(uint64_t page) { return slots_[page % kSlots]; }
  void NoteRegion(const Change& change);
  void Hold(uint64_t page);
  void Drop(uint64_t page, uint64_t holds);

  std::atomic<uint64_t> losses_;
  Slot slots_[kSlots];
};

inline void HeldPages::Hold(uint64_t page) {
  Slot& slot = SlotOf(page);
  uint64_t state = slot.load(std::memory_order_relaxed);
  const auto raised = [&] {
    if (!IsOf(state, page)) return page << kPageShift | 1;
    return (state & kMostHolds) < kMostHolds ? state + 1 : state;
  };
  while (!Replace(slot, state, raised())) {
  }
  if (!IsOf(state, page) && (state & kIsReliedOn) != 0) ++losses_;
}

inline void HeldPages::Drop(uint64_t page, uint64_t holds) {
  Slot& slot = SlotOf(page);
  uint64_t state = slot.load(std::memory_order_relaxed);
  while (IsOf(state, page)) {
    const bool is_last = (state & kMostHolds) <= holds;
    if (!Replace(slot, state, is_last ? 0 : state - holds)) continue;
    if (is_last && (state & kIsReliedOn) != 0) ++losses_;
    return;
  }
}

inline HeldPages g_held_pages;

}  // namespace cairn::heap
