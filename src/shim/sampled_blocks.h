#pragma once

#include <atomic>
#include <cstdint>

// The live blocks that --heap-sample has picked, whose releases must be sent too. Any thread may
// call these, and none takes a lock.
namespace cairn::heap {

inline constexpr uint32_t kSampleBuckets = 1 << 16;

// How many blocks each bucket holds. It is small enough to stay in the processor's cache.
extern std::atomic<uint8_t> g_bucket_counts[kSampleBuckets] __attribute__((visibility("hidden")));

inline uint32_t BucketOf(uint64_t block) { return block / 16 % kSampleBuckets; }

inline bool MayBeSampled(uint64_t block) {
  return g_bucket_counts[BucketOf(block)].load(std::memory_order_relaxed) != 0;
}

void StartSampledBlocks();
void AddSampled(uint64_t block);
// Returns whether the block may have been there. The recorder ignores the release of one that was
// not.
bool RemoveSampled(uint64_t block);

}  // namespace cairn::heap
