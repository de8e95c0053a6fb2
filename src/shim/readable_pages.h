#pragma once

#include <algorithm>
#include <atomic>

#include "shim/system.h"

namespace cairn::heap {

// Saves asking the kernel again whether a page can be read. It starts as zeros, and any thread may
// call it.
class ReadablePages {
 public:
  bool Has(uint64_t address) const {
    const uint64_t page = address / kPageSize;
    return pages_[page % kKnownPages].load(std::memory_order_relaxed) == page + 1;
  }
  bool Ask(uint64_t address) {
    const uint64_t page = address / kPageSize;
    if (!IsReadable(address)) return false;
    pages_[page % kKnownPages].store(page + 1, std::memory_order_relaxed);
    return true;
  }

  // It changes when any page may have gone.
  uint64_t life() const { return unmappings_.load(std::memory_order_relaxed); }
  void Forget(uint64_t start, uint64_t bytes) {
    ++unmappings_;
    for (uint64_t i = 0; i < std::min(bytes / kPageSize, kKnownPages); ++i)
      pages_[(start / kPageSize + i) % kKnownPages].store(0, std::memory_order_relaxed);
  }

 private:
  static constexpr uint64_t kKnownPages = 2048;

  std::atomic<uint64_t> unmappings_;
  std::atomic<uint64_t> pages_[kKnownPages];  // Each is a page's number plus one.
};

inline ReadablePages g_readable_pages;

}  // namespace cairn::heap
