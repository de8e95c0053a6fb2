#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace cairn {

// Which of so many values, counted from 1 in rising order, is the percentile: the least that this
// percentage of them do not exceed. The percentage has at most four decimals.
inline uint64_t RankOfPercentile(double percent, uint64_t count) {
  constexpr uint64_t kMillion = 1'000'000;
  const auto millionths = static_cast<uint64_t>(std::llround(percent * 10'000));
  const uint64_t rank =
      count / kMillion * millionths + (count % kMillion * millionths + kMillion - 1) / kMillion;
  return std::max<uint64_t>(rank, 1);
}

}  // namespace cairn
