#include "ingest/block_rows.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace cairn {
namespace {

TEST(BlockRows, AgreesWithAMap) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  BlockRows rows;
  std::map<uint64_t, uint64_t> expected;
  for (uint64_t row = 0; row < 50'000; ++row) {
    const uint64_t address = random() % (row / 10 + 3) * 16;
    const auto old = expected.extract(address);
    const auto old_row = old ? std::optional(old.mapped()) : std::nullopt;
    if (random() % 2 == 0) {
      ASSERT_EQ(rows.Take(address), old_row);
    } else {
      ASSERT_EQ(rows.Put(address, row), old_row);
      expected[address] = row;
    }
  }
  std::map<uint64_t, uint64_t> left;
  rows.ForEach([&](uint64_t address, uint64_t row) { left[address] = row; });
  EXPECT_EQ(left, expected);
}

}  // namespace
}  // namespace cairn
