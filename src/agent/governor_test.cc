#include "agent/governor.h"

#include "agent/quiet_log.h"
#include "support/property.h"

namespace cairn {
namespace {

// The stride after a minute in which the agent costs `fixed`, and `per_sample` at the full rate.
uint16_t Settle(Governor& governor, Governor::Reading& now, double fixed, double per_sample) {
  for (int second = 0; second < 60; ++second) {
    now.time += kSecond;
    now.cpu += static_cast<Nanoseconds>((fixed + per_sample / governor.stride()) * kSecond);
    governor.Judge(now);
  }
  return governor.stride();
}

TEST(Governor, SettlesWithinItsAllowanceAndRecovers) {
  test::ExpectProperty([] {
    const double fixed = *rc::gen::inRange(0, 30) / 10'000.0;
    const double per_sample = *rc::gen::inRange(0, 1000) / 10'000.0;
    Governor governor(0.01);
    Governor::Reading now;
    const uint16_t stride = Settle(governor, now, fixed, per_sample);
    RC_ASSERT(fixed + per_sample / stride <= 0.0100001);
    RC_ASSERT(stride == 1 || fixed + per_sample * 2 / stride >= 0.01);
    RC_ASSERT(Settle(governor, now, fixed, per_sample) == stride);
    RC_ASSERT(Settle(governor, now, 0, 0.001) == 1);
  });
}

TEST(Governor, ActsOnALossAtOnceButNotOnASpike) {
  Governor governor(0.01);
  EXPECT_FALSE(governor.Judge({0, 0, 0}));
  EXPECT_FALSE(governor.Judge({10 * kSecond, 5 * kSecond, 0}));
  EXPECT_FALSE(governor.Judge({20 * kSecond, 5 * kSecond, 0}));
  EXPECT_TRUE(governor.Judge({30 * kSecond, 5 * kSecond, 7}));
  EXPECT_EQ(governor.stride(), 2);
}

TEST(QuietLog, RepeatsALineOnlyAfterAWhile) {
  std::string written;
  QuietLog log([&](std::string_view line) { written += line; });
  for (const Nanoseconds minute : {0, 1, 2, 11}) log.Add("a", minute * 60 * kSecond);
  log.Add("b", 720 * kSecond);
  EXPECT_EQ(written, "aab");
}

}  // namespace
}  // namespace cairn
