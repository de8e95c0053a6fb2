#include "analysis/stacks/noise.h"

#include <gmock/gmock.h>

#include <random>

namespace cairn {
namespace {

TEST(Noise, StudentsLimitsAreThoseOfTheTables) {
  EXPECT_NEAR(StudentLimit(0.05, 1), 12.706, 0.001);
  EXPECT_NEAR(StudentLimit(0.05, 2), 4.303, 0.001);
  EXPECT_NEAR(StudentLimit(0.01, 5), 4.032, 0.001);
  EXPECT_NEAR(StudentLimit(0.001, 10), 4.587, 0.001);
  EXPECT_NEAR(StudentLimit(0.05, 120), 1.980, 0.001);
}

struct SimulatedProgram {
  double samples = 0;
  size_t runs = 1;
  double common_variation = 0;  // These two are the standard deviations of a run's speed,
  double own_variation = 0;     // and of each function's on top of that.
  double growth = 0;            // Of the hottest function, as a share of the old total.
};

// The share of comparisons in which any of 50 functions seems to have grown.
double AlarmRate(const SimulatedProgram& program) {
  constexpr int kComparisons = 500;
  constexpr size_t kFunctions = 50;
  constexpr double kSumOfShares = 4.5;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  std::normal_distribution normal;
  int alarms = 0;
  for (int comparison = 0; comparison < kComparisons; ++comparison) {
    std::vector<std::pair<Spread, Spread>> figures(kFunctions);
    for (size_t run = 0; run < 2 * program.runs; ++run) {
      const bool is_new = run >= program.runs;
      const double speed = std::exp(program.common_variation * normal(random));
      for (size_t i = 0; i < kFunctions; ++i) {
        const double share = 1 / (kSumOfShares * static_cast<double>(i + 1)) +
                             (is_new && i == 0 ? program.growth : 0);
        const double mean =
            program.samples * share * speed * std::exp(program.own_variation * normal(random));
        const double count = std::poisson_distribution(mean)(random);
        (is_new ? figures[i].second : figures[i].first).Add(count, count);
      }
    }
    const std::vector<double> margins = MarginsOf(figures, {program.runs}, {program.runs});
    bool has_grown = false;
    for (size_t i = 0; i < kFunctions; ++i)
      has_grown |=
          (figures[i].second.sum - figures[i].first.sum) / static_cast<double>(program.runs) >
          margins[i];
    alarms += has_grown ? 1 : 0;
  }
  return static_cast<double>(alarms) / kComparisons;
}

TEST(Noise, AnUnchangedProgramRaisesFewAlarms) {
  for (const double samples : {290, 3000, 100'000}) {
    EXPECT_LE(AlarmRate({samples}), 0.05) << samples;
    for (const size_t runs : {2, 3, 8}) {
      EXPECT_LE(AlarmRate({samples, runs, 0.1}), 0.05) << samples << " in " << runs;
      EXPECT_LE(AlarmRate({samples, runs, 0.03, 0.1}), 0.05) << samples << " in " << runs;
    }
  }
}

// These are rows of the table in docs/comparing.md.
TEST(Noise, ARealChangeIsSeenWithTheSamplesThatTheDocsGive) {
  EXPECT_GE(AlarmRate({.samples = 400, .growth = 0.2}), 0.9);
  EXPECT_GE(AlarmRate({.samples = 5000, .growth = 0.05}), 0.9);
  EXPECT_GE(AlarmRate({.samples = 110'000, .growth = 0.01}), 0.9);
  EXPECT_GE(AlarmRate({.samples = 5000, .runs = 5, .common_variation = 0.03, .growth = 0.05}), 0.9);
}

}  // namespace
}  // namespace cairn
