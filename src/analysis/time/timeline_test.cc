#include "analysis/time/timeline.h"

#include <random>

#include "support/made_profile.h"

namespace cairn::test {
namespace {

std::vector<Burst> BurstsOf(const Profile& profile) {
  const Timeline timeline(View(profile, PreferCpuTime(profile, {.threads = {"1"}})), 40);
  return timeline.processes.at(0).threads.at(0).bursts;
}

TEST(Timeline, AShortPauseStaysInsideABurst) {
  MadeProfile made;
  made.On(2).Add(5000, "other").On(1, 2 * kSecond).Add(200, "f");
  made.On(1, 2250 * kMillisecond).Add(250, "f").On(1, 4 * kSecond).Add(100, "f");
  const Profile profile = made.Finish();
  const std::vector<Burst> bursts = BurstsOf(profile);
  ASSERT_EQ(bursts.size(), 2);
  EXPECT_EQ(bursts[0].from, 2 * kSecond);
  EXPECT_EQ(bursts[0].to, 2500 * kMillisecond);
  EXPECT_EQ(bursts[0].weight, 450 * kMillisecond);
  const View zoomed(profile, {.threads = {"1"}, .from = bursts[1].from, .to = bursts[1].to});
  EXPECT_EQ(FoldedOf(zoomed)["f"], 100);
}

TEST(Timeline, LightWorkAroundABurstIsNoPartOfIt) {
  MadeProfile made;
  for (Nanoseconds time = 0; time < kSecond; time += 20 * kMillisecond)
    made.On(1, time).Add(1, "f");
  const std::vector<Burst> bursts = BurstsOf(made.On(1, 405 * kMillisecond).Add(200, "f").Finish());
  ASSERT_EQ(bursts.size(), 1);
  EXPECT_NEAR(InUnits(bursts[0].from, kMillisecond), 405, 6);
  EXPECT_NEAR(InUnits(bursts[0].to, kMillisecond), 605, 6);
}

TEST(Timeline, ASteadyLoadIsOneBurst) {
  for (uint32_t seed = 1; seed <= 20; ++seed) {
    std::mt19937 random(seed);
    MadeProfile made;
    for (Nanoseconds time = 0; time < 2 * kSecond; time += kMillisecond) {
      if (random() % 4 == 0) made.On(1, time).Add(1, "f");
    }
    EXPECT_EQ(BurstsOf(made.Finish()).size(), 1) << seed;
  }
}

}  // namespace
}  // namespace cairn::test
