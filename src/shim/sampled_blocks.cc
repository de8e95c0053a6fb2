#include "shim/sampled_blocks.h"

#include "shim/system.h"

namespace cairn::heap {
namespace {

// As a bucket's summary: a block did not fit, so from then on any block may be in it.
constexpr uint8_t kOverflowed = 0xff;

struct Bucket {
  std::atomic<uint64_t> blocks[8];
};

Bucket* g_buckets;  // Null if there was no room. Every bucket then overflows at once.

bool Replace(uint32_t bucket, uint64_t old, uint64_t block) {
  if (g_buckets == nullptr) return false;
  for (std::atomic<uint64_t>& slot : g_buckets[bucket].blocks) {
    uint64_t expected = old;
    if (slot.load(std::memory_order_relaxed) == old &&
        slot.compare_exchange_strong(expected, block)) {
      return true;
    }
  }
  return false;
}

template <typename Function>
void ChangeSummary(uint32_t bucket, Function change) {
  uint8_t old = g_summaries[bucket].load(std::memory_order_relaxed);
  while (old != kOverflowed && !g_summaries[bucket].compare_exchange_weak(old, change(old))) {
  }
}

}  // namespace

std::atomic<uint8_t> g_summaries[kSampleBuckets];

void StartSampledBlocks() {
  g_buckets = static_cast<Bucket*>(MapZeros(kSampleBuckets * sizeof(Bucket)));
}

void AddSampled(uint64_t block) {
  const uint32_t bucket = BucketOf(block);
  if (!Replace(bucket, 0, block)) return g_summaries[bucket].store(kOverflowed);
  ChangeSummary(bucket, [&](uint8_t old) {
    if (old == 0) return TagOf(block);
    return static_cast<uint8_t>(old < kSeveral ? kSeveral + 2 : old + 1);
  });
}

bool RemoveSampled(uint64_t block) {
  if (!MayBeSampled(block)) return false;
  const uint32_t bucket = BucketOf(block);
  if (!Replace(bucket, block, 0)) return g_summaries[bucket] == kOverflowed;
  ChangeSummary(bucket, [](uint8_t old) { return old > kSeveral + 1 ? old - 1 : 0; });
  return true;
}

}  // namespace cairn::heap
