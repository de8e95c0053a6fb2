#include <cmath>

#include "support/heap.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class HeapSample : public HeapRecording {
 protected:
  // Each bound is over five standard deviations.
  static void ExpectNear(Amount found, double size, double count, double interval) {
    const double error = 5 * std::sqrt(interval / (size * count));
    EXPECT_NEAR(found.first / (size * count), 1, error);
    EXPECT_NEAR(found.second / count, 1, error);
  }
  void ExpectAmounts(double rounds, double interval) const {
    const HeapFigures all = Figures();
    EXPECT_EQ(all.report["sample_bytes"], interval);
    ExpectNear(all.Of("churn_small", "allocated"), 24, rounds, interval);
    ExpectNear(all.Of("churn_large", "allocated"), 1000, rounds, interval);
    ExpectNear(all.Of("leak", "outstanding"), 200, rounds, interval);
    EXPECT_NEAR(all.Of("regrow", "allocated").first / (440 * rounds), 1, 0.1);
    EXPECT_EQ(all.Of("leak_huge", "outstanding"), Amount(3'000'000, 1));
    for (const char* tidy : {"churn_small", "churn_large", "regrow"})
      EXPECT_EQ(all.Of(tidy, "outstanding"), Amount(0, 0)) << tidy;
  }
};

TEST_F(HeapSample, EstimatesEachFunctionsShareAndSeesEveryRelease) {
  EXPECT_NOTHING_LOST(Cairn({"record", "--heap-sample", "8K", "--", Compile({"heap_sampled.c"})}));
  ExpectAmounts(400'000, 8192);
  ExpectNear(Figures().Of("in_child", "outstanding"), 1000, 800, 8192);
  EXPECT_TRUE(AllMatch(Folded().Physical().With(";leak;"), "^_start;.*;main;leak;malloc$"));
  EXPECT_THAT(Cairn({"top"}).err, HasSubstr("estimates"));
}

TEST_F(HeapSample, WorksThroughProbes) {
  NEEDS_BPF();
  EXPECT_NOTHING_LOST(TraceRunning({Compile({"heap_sampled.c"}), "wait"}, {"--heap-sample=1024"}));
  ExpectAmounts(20'000, 1024);
}

TEST_F(HeapSample, AddsUpWithExactRecordingsInAFolder) {
  const std::string program = Compile({"heap.c"});
  std::filesystem::create_directory(Path("both"));
  Trace({program, "leak"}, {"-o", "both/exact.cairn"});
  Trace({program, "leak"}, {"-o", "both/sampled.cairn", "--heap-sample", "1"});
  EXPECT_EQ(Figures({"both"}).Of("leak", "outstanding"), Amount(200'000, 200));
}

TEST_F(HeapSample, RefusesNonsense) {
  for (const char* bytes : {"0", "-1", "1.5", "2G", "K", "12 apples", "99999999999999999999"}) {
    const Outcome outcome = Cairn({"record", std::string("--heap-sample=") + bytes, "--", "true"});
    EXPECT_EQ(outcome.status, 2) << bytes;
    EXPECT_THAT(outcome.err, HasSubstr("such as 4096 or 512K"));
  }
}

TEST_F(HeapSample, IsAdvisedWhenProbesSlowAProgram) {
  NEEDS_BPF();
  const std::string program = Compile({"busy_allocator.c"});
  const std::string busy = TraceRunning({program, "0"}).err;
  EXPECT_THAT(busy, HasSubstr("% of the CPU time of program"));
  EXPECT_THAT(busy, HasSubstr("--heap-sample"));
  Must({"rm", "go", "profile.cairn"});
  EXPECT_THAT(TraceRunning({program, "3000000"}).err, Not(HasSubstr("probes take")));
}

}  // namespace
}  // namespace cairn::test
