#pragma once

#include <atomic>

#include "shim/allocators.h"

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
      if ((state & kIsReliedOn) != 0 || slot.compare_exchange_weak(state, state | kIsReliedOn))
        return true;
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
  Slot& SlotOf(uint64_t page) { return slots_[page % kSlots]; }
  void NoteRegion(const Change& change);
  void Hold(uint64_t page);
  void Drop(uint64_t page, uint64_t holds);

  std::atomic<uint64_t> losses_;
  Slot slots_[kSlots];
};

inline HeldPages g_held_pages;

}  // namespace cairn::heap
