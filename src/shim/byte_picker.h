#pragma once

#include <algorithm>
#include <cstdint>

namespace cairn::heap {

inline constexpr uint64_t kLongestSampleInterval = 1 << 30;

// What all samples of a recording so far stand for.
struct SampledTotals {
  uint64_t count = 0;
  uint64_t bytes = 0;
};

// Samples a stream of allocations. It cuts their bytes into stretches, and picks one byte of each
// at random. The shim and the probes share this.
//
// A total that rests on a handful of samples is far off, so two things add samples, though only as
// the logarithm of the totals grows. Stretches are short until many bytes have been allocated. And
// each allocation counts for some bytes more, since small ones may be most of the count and yet few
// of the bytes.
class BytePicker {
 public:
  void Start(uint64_t longest_stretch, uint64_t seed, SampledTotals totals) {
    longest_ = longest_stretch;
    NoteTotals(totals);
    random_ = seed;
    rest_ = 0;
    fraction_ = NextRandom();
    PickInNextStretch();
  }

  // How many allocations this one stands for; zero if it is left out.
  uint64_t Weigh(uint64_t bytes) {
    if (bytes >= wanted_ - surcharge_) return 1;
    const uint64_t size = bytes + surcharge_;
    uint64_t picked = 0;
    uint64_t left = size;
    while (left > gap_) {
      left -= gap_ + 1;
      picked += stretch_;
      PickInNextStretch();
    }
    gap_ -= left;
    if (picked == 0) return 0;
    // Counts are whole, so what is rounded away is carried to the next.
    const uint64_t sum = fraction_ + (picked << 32) / size;
    fraction_ = sum;
    return sum >> 32;
  }

  // After each pick.
  void NoteTotals(SampledTotals totals) {
    wanted_ = std::clamp(totals.bytes / kStretchesInTotal, longest_ / kShortestShare + 1, longest_);
    surcharge_ = 1 + (wanted_ - 1) * kEarlyPicks / (kEarlyPicks + totals.count);
  }
  uint64_t surcharge() const { return surcharge_; }

  // Lends bytes that are sure not to be picked, to one who passes allocations by without Weigh.
  uint64_t Lend() {
    const uint64_t bytes = std::min(gap_, wanted_ - 1);
    gap_ -= bytes;
    return bytes;
  }
  void TakeBack(uint64_t bytes) { gap_ += bytes; }

 private:
  static constexpr uint64_t kStretchesInTotal = 400;
  static constexpr uint64_t kShortestShare = 64;
  // The Nth allocation has a chance of at least this in N plus this.
  static constexpr uint64_t kEarlyPicks = 256;

  // SplitMix64.
  uint64_t NextRandom() {
    uint64_t bits = random_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  void PickInNextStretch() {
    stretch_ = wanted_;
    const uint64_t offset = NextRandom() % stretch_;
    gap_ = rest_ + offset;
    rest_ = stretch_ - 1 - offset;
  }

  uint64_t longest_ = 0;
  uint64_t wanted_ = 0;   // The length of stretches from now on.
  uint64_t stretch_ = 0;  // That of the one with the next pick.
  uint64_t surcharge_ = 0;
  uint64_t random_ = 0;
  uint64_t gap_ = 0;       // The bytes before the next pick.
  uint64_t rest_ = 0;      // Those after it in its stretch.
  uint32_t fraction_ = 0;  // Of one allocation, in 32 bits.
};

}  // namespace cairn::heap
