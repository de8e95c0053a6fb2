#include "shim/byte_picker.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace cairn::heap {
namespace {

constexpr uint64_t kVeryMany = uint64_t{1} << 40;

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

// By bytes alone, the small allocations would get six samples.
TEST(BytePicker, CountsSmallAllocationsAmongLargeOnes) {
  constexpr uint64_t kRounds = 100'000;
  constexpr uint64_t kSeeds = 100;
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp)
  uint64_t all = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    BytePicker picker;
    picker.Start(512 << 10, seed, 0);
    uint64_t counted = 0;
    uint64_t samples = 0;
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t count = picker.Weigh(random() % 100 == 0 ? 200'000 : 32);
      if (count == 0) continue;
      ++samples;
      picker.NoteCounted(counted += count);
    }
    EXPECT_NEAR(counted, kRounds, kRounds * 0.1) << seed;
    EXPECT_LT(samples, kRounds / 40);
    all += counted;
  }
  EXPECT_NEAR(all, kRounds * kSeeds, kRounds * kSeeds * 0.01);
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
