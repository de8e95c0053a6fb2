#include "profile/time_range.h"

#include <gmock/gmock.h>

namespace cairn {
namespace {

// Summer time ended there at 2026-10-25T01:00Z, when the clocks went from 03:00 back to 02:00.
class EndOfSummer : public testing::Test {
 protected:
  static constexpr Nanoseconds kMinute = 60 * kSecond;
  static constexpr Nanoseconds kChange = 1'792'890'000 * kSecond;

  EndOfSummer() {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
  }
  ~EndOfSummer() override {
    unsetenv("TZ");
    tzset();
  }

  // The range's start in minutes from the change, and its length, in a recording of those minutes.
  std::pair<int, int> Choose(const std::string& from, const std::string& to, int first, int last) {
    TimeRange range{Moment::Parse(from).value_or(Moment()), Moment::Parse(to).value_or(Moment())};
    warning_ = range.Resolve({kChange + first * kMinute, (last - first) * kMinute});
    return {first + range.from.value / kMinute, (range.to.value - range.from.value) / kMinute};
  }

  std::string warning_;
};

TEST_F(EndOfSummer, ATimeThatComesTwiceIsTheOneThatWasRecorded) {
  EXPECT_EQ(Choose("02:30", "02:35", -50, -10), std::pair(-30, 5));
  EXPECT_EQ(Choose("02:30", "02:35", 10, 50), std::pair(30, 5));
  EXPECT_EQ(Choose("2026-10-25 02:30", "2026-10-25 02:35", 10, 50), std::pair(30, 5));
  EXPECT_EQ(Choose("01:50", "03:10", -200, 200), std::pair(-70, 140));
  EXPECT_EQ(warning_, "");
}

TEST_F(EndOfSummer, IfBothWereRecordedItSaysWhich) {
  EXPECT_EQ(Choose("02:30", "02:35", -200, 200), std::pair(30, 5));
  EXPECT_THAT(warning_, testing::HasSubstr("starts 2026-10-25 02:30:00 CET;"));
  EXPECT_EQ(Choose("2026-10-25T02:30+02:00", "02:35", -200, 200), std::pair(-30, 5));
}

}  // namespace
}  // namespace cairn
