#include "shim/byte_picker.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace cairn::heap {
namespace {

constexpr SampledTotals kVeryMany = {uint64_t{1} << 40, uint64_t{1} << 50};

// The sizes add up to one interval, so a picker with a fixed stride would always pick the same one.
TEST(BytePicker, CountsEverySizeWithoutBias) {
  constexpr uint64_t kInterval = 1024;
  constexpr std::array<uint64_t, 4> kSizes = {0, 23, 299, 698};
  constexpr int kRounds = 400'000;
  for (const bool lends : {false, true}) {
    BytePicker picker;
    picker.Start(kInterval, 1, kVeryMany);
    std::array<uint64_t, kSizes.size()> counts{};
    uint64_t lent = 0;
    for (int round = 0; round < kRounds; ++round) {
      for (size_t i = 0; i < kSizes.size(); ++i) {
        if (kSizes[i] < lent) {
          lent -= kSizes[i] + 1;
          continue;
        }
        picker.TakeBack(lent);
        counts[i] += picker.Weigh(kSizes[i]);
        lent = lends ? picker.Lend() : 0;
      }
    }
    for (size_t i = 0; i < kSizes.size(); ++i)
      EXPECT_NEAR(counts[i], kRounds, kRounds * (i == 0 ? 0.2 : 0.03)) << kSizes[i];
  }
}

// Returns the estimate over the truth, for the count and for the bytes. One in a hundred
// allocations is large, and a new thread takes over after every `life` of them.
std::pair<double, double> Estimate(uint64_t rounds, uint64_t life, uint64_t large,
                                   std::mt19937_64& random) {
  BytePicker picker;
  SampledTotals totals;
  uint64_t all_bytes = 0;
  uint64_t samples = 0;
  for (uint64_t round = 0; round < rounds; ++round) {
    if (round % life == 0) picker.Start(512 << 10, random(), totals);
    const uint64_t bytes = random() % 100 == 0 ? large : 32;
    all_bytes += bytes;
    const uint64_t count = picker.Weigh(bytes);
    if (count == 0) continue;
    ++samples;
    picker.NoteTotals(totals = {totals.count + count, totals.bytes + count * bytes});
  }
  EXPECT_LT(samples, rounds / 30);
  return {static_cast<double>(totals.count) / static_cast<double>(rounds),
          static_cast<double>(totals.bytes) / static_cast<double>(all_bytes)};
}

// In stretches of full length, the small allocations would get six samples, and in the short run
// all would get twenty.
TEST(BytePicker, BothTotalsAreCloseInShortAndLopsidedRuns) {
  constexpr int kRuns = 40;
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp)
  for (const uint64_t large : {7'000, 200'000}) {
    double sum = 0;
    for (int run = 0; run < kRuns; ++run) {
      const auto [count, bytes] = Estimate(100'000, run % 2 == 0 ? 200 : 100'000, large, random);
      EXPECT_NEAR(count, 1, 0.1) << large;
      EXPECT_NEAR(bytes, 1, 0.1) << large;
      sum += count + bytes;
    }
    EXPECT_NEAR(sum / (2 * kRuns), 1, 0.01) << large;
  }
}

TEST(BytePicker, ManyShortLivesAddUpToo) {
  uint64_t count = 0;
  for (uint64_t seed = 0; seed < 200'000; ++seed) {
    BytePicker picker;
    picker.Start(1000, seed, kVeryMany);
    count += picker.Weigh(299);
  }
  EXPECT_NEAR(count, 200'000, 4000);
}

}  // namespace
}  // namespace cairn::heap
