#pragma once

#include <atomic>
#include <cstdint>

namespace cairn::heap {

// Tells when a Python code object may have died. That works where every object is a block of malloc
// and every release is seen, which is also where allocations are too many to compare the objects'
// contents at each. It starts as zeros, and any thread may call it.
class CodeWatch {
 public:
  // It changes before a watched object is released, and now and then for no reason.
  uint64_t life() const { return deaths_.load(std::memory_order_relaxed) + 1; }

  // The watch may end whenever life() changes.
  void Watch(uint64_t object) {
    is_in_use_.store(true, std::memory_order_relaxed);
    BucketOf(object).store(true, std::memory_order_relaxed);
  }
  void NoteRelease(uint64_t block) {
    if (!is_in_use_.load(std::memory_order_relaxed)) return;
    std::atomic<bool>& bucket = BucketOf(block);
    if (bucket.load(std::memory_order_relaxed) && bucket.exchange(false)) ++deaths_;
  }

 private:
  static constexpr uint32_t kBuckets = 1 << 14;

  std::atomic<bool>& BucketOf(uint64_t address) { return buckets_[address / 16 % kBuckets]; }

  std::atomic<bool> is_in_use_;
  std::atomic<uint64_t> deaths_;
  std::atomic<bool> buckets_[kBuckets];
};

inline CodeWatch g_code_watch;

}  // namespace cairn::heap
