#include "base/quantities.h"

#include <gtest/gtest.h>

namespace cairn {
namespace {

TEST(Quantities, SecondsMayHaveAUnit) {
  EXPECT_EQ(ParseSeconds("1.5"), 1500 * kMillisecond);
  EXPECT_EQ(ParseSeconds("150ms"), 150 * kMillisecond);
  EXPECT_EQ(ParseSeconds("1h30m"), 5400 * kSecond);
  for (const char* text : {"", "s", "-1", "-2s", "nan", "1,5", "2 s", "3x"})
    EXPECT_FALSE(ParseSeconds(text)) << text;
}

TEST(Quantities, BytesMayHaveAUnit) {
  EXPECT_EQ(ParseBytes("4096"), 4096);
  for (const char* text : {"512K", "512k", "512KB", "512 KiB", "0.5M"})
    EXPECT_EQ(ParseBytes(text), 512 << 10) << text;
  for (const char* text : {"", "K", "-1", "1.5", "1X", "1iB", "1KK", "9E", "inf", "nanK"})
    EXPECT_FALSE(ParseBytes(text)) << text;
}

}  // namespace
}  // namespace cairn
