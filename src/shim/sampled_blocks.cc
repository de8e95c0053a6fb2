#include "shim/sampled_blocks.h"

#include "shim/system.h"

namespace cairn::heap {
namespace {

// In a bucket's count: a block did not fit, so from then on any block may be in it.
constexpr uint8_t kOverflowed = 0x80;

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

}  // namespace

std::atomic<uint8_t> g_bucket_counts[kSampleBuckets];

void StartSampledBlocks() {
  g_buckets = static_cast<Bucket*>(MapZeros(kSampleBuckets * sizeof(Bucket)));
}

void AddSampled(uint64_t block) {
  const uint32_t bucket = BucketOf(block);
  if (Replace(bucket, 0, block)) {
    ++g_bucket_counts[bucket];
  } else {
    g_bucket_counts[bucket] |= kOverflowed;
  }
}

bool RemoveSampled(uint64_t block) {
  if (!MayBeSampled(block)) return false;
  const uint32_t bucket = BucketOf(block);
  if (!Replace(bucket, block, 0)) return (g_bucket_counts[bucket] & kOverflowed) != 0;
  --g_bucket_counts[bucket];
  return true;
}

}  // namespace cairn::heap
