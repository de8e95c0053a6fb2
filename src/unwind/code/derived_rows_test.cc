#include "unwind/code/derived_rows.h"

#include <gtest/gtest.h>

#include <random>

namespace cairn::code {
namespace {

TEST(DerivedRows, AgreeWithAModelOfEachByte) {
  constexpr uint64_t kBytes = 3 * kPageBytes;
  std::mt19937 random(1);
  DerivedRows rows;
  std::vector<std::optional<Rule>> model(kBytes);
  for (int round = 0; round < 3000; ++round) {
    const uint64_t start = random() % kBytes;
    const uint64_t end = std::min(start + 1 + random() % 15, kBytes);
    std::optional<Rule> rule;
    if (const auto offset = static_cast<int64_t>(random() % 4))
      rule.emplace().cfa = Formula::Value(7, offset);
    rows.Set({ModuleAddress(start), ModuleAddress(end)}, rule);
    for (uint64_t at = start; at < end; ++at) model[at] = rule;
  }
  std::vector<std::optional<Rule>> visited(kBytes);
  rows.ForEachRow({ModuleAddress(0), ModuleAddress(kBytes)},
                  [&](ModuleRange row, const Rule& rule) {
                    for (uint64_t at = row.start.value; at < row.end.value; ++at)
                      visited[at] = rule;
                  });
  for (uint64_t at = 0; at < kBytes; ++at) {
    const Rule* rule = rows.RuleAt(ModuleAddress(at));
    ASSERT_TRUE(model[at] == (rule != nullptr ? std::optional(*rule) : std::nullopt)) << at;
    ASSERT_TRUE(model[at] == visited[at]) << at;
  }
}

}  // namespace
}  // namespace cairn::code
