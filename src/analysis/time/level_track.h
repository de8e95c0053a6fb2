#pragma once

#include <algorithm>
#include <vector>

#include "base/clock.h"

namespace cairn {

// A level that changes over time, and its maximum in each bin. Times must not fall, and until
// `from` the level counts only as it is at last.
class LevelTrack {
 public:
  LevelTrack(Nanoseconds from, Nanoseconds to, size_t bins)
      : from_(from), length_(std::max<Nanoseconds>(to - from, 1)), bins_(bins), peak_time_(from) {}

  uint64_t level() const { return level_; }
  // When the level was first at its highest.
  Nanoseconds peak_time() const { return peak_time_; }

  void Set(Nanoseconds time, uint64_t level) {
    if (time > from_) {
      const auto bin = static_cast<size_t>(std::min<__uint128_t>(
          __uint128_t{time - from_} * bins_.size() / length_, bins_.size() - 1));
      for (; next_bin_ <= bin; ++next_bin_) bins_[next_bin_] = level_;
      bins_[bin] = std::max(bins_[bin], level);
    }
    if (time <= from_ || level > peak_) {
      peak_ = level;
      peak_time_ = std::max(time, from_);
    }
    level_ = level;
  }

  std::vector<uint64_t> Finish() {
    std::fill(bins_.begin() + static_cast<std::ptrdiff_t>(next_bin_), bins_.end(), level_);
    return std::move(bins_);
  }

 private:
  Nanoseconds from_;
  Nanoseconds length_;
  std::vector<uint64_t> bins_;
  size_t next_bin_ = 0;
  uint64_t level_ = 0;
  uint64_t peak_ = 0;
  Nanoseconds peak_time_;
};

}  // namespace cairn
