#pragma once

#include <atomic>
#include <cstdint>

// The live blocks that --heap-sample has picked, whose releases must be sent too. Any thread may
// call these, and none takes a lock.
namespace cairn::heap {

inline constexpr uint32_t kSampleBuckets = 1 << 16;

// A bucket's summary is zero if it is empty, the tag of its one block, or kSeveral plus a count.
// These are small enough to stay in the processor's cache, which the buckets are not.
inline constexpr uint8_t kSeveral = 0x80;
extern std::atomic<uint8_t> g_summaries[kSampleBuckets] __attribute__((visibility("hidden")));

inline uint32_t BucketOf(uint64_t block) { return block / 16 % kSampleBuckets; }
inline uint8_t TagOf(uint64_t block) { return block / 16 / kSampleBuckets % (kSeveral / 2) + 1; }

inline bool MayBeSampled(uint64_t block) {
  const uint8_t summary = g_summaries[BucketOf(block)].load(std::memory_order_relaxed);
  if (summary == 0) [[likely]]
    return false;
  return summary >= kSeveral || summary == TagOf(block);
}

void StartSampledBlocks();
void AddSampled(uint64_t block);
// Returns whether the block may have been there. The recorder ignores the release of one that was
// not.
bool RemoveSampled(uint64_t block);

}  // namespace cairn::heap
