#pragma once

#include <cstdint>

namespace cairn::heap {

inline constexpr uint64_t kLongestSampleInterval = 1 << 30;

// Samples a stream of allocations without bias. It cuts their bytes into stretches of `interval`,
// and picks one byte of each at random. Unlike gaps of random length, that keeps the total right to
// within one stretch. The shim and the probes share this.
//
// Small allocations may hold few of the bytes and yet be most of the count, which would then rest
// on a handful of samples. So each counts for some bytes more, which makes the Nth about as likely
// to be picked as kEarlyPicks in N. That adds samples only as the logarithm of the count grows.
class BytePicker {
 public:
  void Start(uint64_t interval, uint64_t seed, uint64_t counted) {
    interval_ = interval;
    NoteCounted(counted);
    random_ = seed;
    rest_ = 0;
    fraction_ = NextRandom();
    PickInNextStretch();
  }

  // How many allocations this one stands for; zero if it is left out.
  uint64_t Weigh(uint64_t bytes) {
    if (bytes >= interval_ || bytes + surcharge_ >= interval_) return 1;
    const uint64_t size = bytes + surcharge_;
    uint64_t picked = 0;
    uint64_t left = size;
    for (; left > gap_; picked += interval_) {
      left -= gap_ + 1;
      PickInNextStretch();
    }
    gap_ -= left;
    if (picked == 0) return 0;
    // Counts are whole, so what is rounded away is carried to the next.
    const uint64_t sum = fraction_ + (picked << 32) / size;
    fraction_ = sum;
    return sum >> 32;
  }

  // After a pick: how many allocations all samples so far stand for.
  void NoteCounted(uint64_t counted) {
    surcharge_ = 1 + interval_ * kEarlyPicks / (kEarlyPicks + counted);
  }
  uint64_t surcharge() const { return surcharge_; }

  // Lends bytes that are sure not to be picked, to one who passes allocations by without Weigh.
  uint64_t Lend() {
    const uint64_t bytes = gap_ < interval_ ? gap_ : interval_ - 1;
    gap_ -= bytes;
    return bytes;
  }
  void TakeBack(uint64_t bytes) { gap_ += bytes; }

 private:
  static constexpr uint64_t kEarlyPicks = 256;

  // SplitMix64.
  uint64_t NextRandom() {
    uint64_t bits = random_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  void PickInNextStretch() {
    const uint64_t offset = NextRandom() % interval_;
    gap_ = rest_ + offset;
    rest_ = interval_ - 1 - offset;
  }

  uint64_t interval_ = 0;
  uint64_t surcharge_ = 0;
  uint64_t random_ = 0;
  uint64_t gap_ = 0;       // The bytes before the next pick.
  uint64_t rest_ = 0;      // Those after it in its stretch.
  uint32_t fraction_ = 0;  // Of one allocation, in 32 bits.
};

}  // namespace cairn::heap
