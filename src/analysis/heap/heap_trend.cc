#include "analysis/heap/heap_trend.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cairn {
namespace {

constexpr size_t kParts = 4;
constexpr size_t kMomentsInPart = 8;
constexpr size_t kMoments = kParts * kMomentsInPart;

double SpacingOf(const TrendTimes& times) {
  return std::max(static_cast<double>(times.to - times.from) * 0.75 / kMoments, 1.0);
}

// The first that is not before the time; kMoments if there is none.
size_t MomentAfter(Nanoseconds time, const TrendTimes& times) {
  const Nanoseconds first = times.from + (times.to - times.from) / 4;
  const double moment =
      std::ceil(static_cast<double>(time - std::min(time, first)) / SpacingOf(times));
  return static_cast<size_t>(std::min<double>(moment, kMoments));
}

}  // namespace

TrendTimes BusiestPart(const Allocations& allocations, const TrendTimes& times) {
  constexpr size_t kBins = 1024;
  const Nanoseconds step = (times.to - times.from) / kBins + 1;
  const auto add = [&](std::vector<uint64_t>& counts, const ScannedBlock& block) {
    allocations.ForEachIn(block, [&](size_t, const Allocation& allocation) {
      if (allocation.time >= times.from && allocation.time <= times.to)
        counts[(allocation.time - times.from) / step + 1] += allocation.amount.count;
    });
  };
  std::vector<uint64_t> before(kBins + 1);  // How many were made before each bin.
  const Scan scan(allocations.events(), allocations.Request({}));
  for (const std::vector<uint64_t>& counts : scan.Reduce(before, add))
    std::ranges::transform(before, counts, before.begin(), std::plus());
  std::partial_sum(before.begin(), before.end(), before.begin());
  TrendTimes busiest = times;
  for (size_t first = 0; first < kBins; ++first) {
    const auto end = std::ranges::upper_bound(before, before[first] + before.back() / 5 * 4);
    if (end == before.end()) break;
    const Nanoseconds length = (end - before.begin() - first) * step;
    const Nanoseconds from = times.from + first * step;
    if (length < busiest.to - busiest.from) busiest = {from, from + length};
  }
  return busiest;
}

void HeapTrend::Add(const Allocation& allocation, const TrendTimes& times) {
  const size_t first = MomentAfter(allocation.time, times);
  const size_t end = MomentAfter(allocation.gone, times);
  if (first >= end) return;
  steps_.resize(kMoments + 1);
  steps_[first] += static_cast<int64_t>(allocation.amount.bytes);
  steps_[end] -= static_cast<int64_t>(allocation.amount.bytes);
}

HeapTrend& HeapTrend::operator+=(const HeapTrend& more) {
  steps_.resize(std::max(steps_.size(), more.steps_.size()));
  std::ranges::transform(more.steps_, steps_, steps_.begin(), std::plus());
  return *this;
}

// The least level of each part must lie above that of the last, by a fair share of the whole rise.
// And by chance, the last part would lie wholly above the first once in 12,870 times.
double HeapTrend::SteadyRate(const TrendTimes& times) const {
  constexpr int64_t kLeastShare = 10;
  if (steps_.empty()) return 0;
  std::vector<int64_t> levels(steps_.size());
  std::partial_sum(steps_.begin(), steps_.end(), levels.begin());
  const auto part = [&](size_t index) {
    return std::span(levels).subspan(index * kMomentsInPart, kMomentsInPart);
  };
  const auto least = [&](size_t index) { return std::ranges::min(part(index)); };
  const int64_t rise = least(kParts - 1) - least(0);
  if (least(kParts - 1) <= std::ranges::max(part(0))) return 0;
  for (size_t index = 1; index < kParts; ++index) {
    if (least(index) - least(index - 1) <= rise / kLeastShare) return 0;
  }
  return static_cast<double>(rise) * kSecond / (SpacingOf(times) * (kParts - 1) * kMomentsInPart);
}

}  // namespace cairn
