#include "unwind/code/derived_rows.h"

#include <gtest/gtest.h>

#include <random>

#include "base/error.h"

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

DerivedRows RandomRows(uint32_t seed, uint64_t bytes) {
  std::mt19937 random(seed);
  DerivedRows rows;
  for (uint64_t at = 0, end = 0; at < bytes; at = end) {
    end = at + 1 + random() % 15;
    Rule rule{.cfa = Formula::Value(7, static_cast<int64_t>(random() % 4)),
              .return_address = Formula::Load(kCfa, -8),
              .lost = random() % 2,
              .is_root_without_base = random() % 2 == 0,
              .source = FrameSource::kCode};
    if (random() % 2 == 0) rule.Save(6, Formula::Load(kCfa, -16, 8));
    if (random() % 3 != 0) rows.Set({ModuleAddress(at), ModuleAddress(end)}, rule);
  }
  return rows;
}

TEST(DerivedRows, KeepTheRulesOfTwoAnalyses) {
  constexpr uint64_t kBytes = 3 * kPageBytes;
  const DerivedRows first = RandomRows(1, kBytes);
  const DerivedRows second = RandomRows(2, kBytes);
  DerivedRows merged;
  EXPECT_TRUE(merged.Merge(first, 8));
  EXPECT_TRUE(merged.Merge(second, 8));
  EXPECT_FALSE(merged.Merge(first, 8));
  ByteWriter out;
  merged.Write(out);
  ByteReader in(out.bytes(), "rows");
  const DerivedRows read = DerivedRows::Read(in);
  EXPECT_TRUE(in.done());
  for (ModuleAddress at; at.value < kBytes; at = at + 1) {
    const DerivedRows& source = second.Covers(at) ? second : first;
    ASSERT_EQ(read.RuleAt(at) != nullptr, source.Covers(at)) << at.value;
    ASSERT_TRUE(!source.Covers(at) || *read.RuleAt(at) == *source.RuleAt(at)) << at.value;
    ASSERT_EQ(read.StartsAt(at), source.StartsAt(at)) << at.value;
  }
}

TEST(DerivedRows, KeepNoMorePagesThanAllowed) {
  DerivedRows merged;
  merged.Merge(RandomRows(1, 5 * kPageBytes), 2);
  int pages = 0;
  for (uint64_t page = 0; page < 6; ++page)
    pages += merged.RevisionOfPage(ModuleAddress(page * kPageBytes)) != 0 ? 1 : 0;
  EXPECT_EQ(pages, 2);
}

TEST(DerivedRows, AreRefusedIfCutShort) {
  ByteWriter out;
  RandomRows(1, 100).Write(out);
  for (size_t size = 0; size < out.size(); ++size) {
    ByteReader in(out.bytes().first(size), "rows");
    EXPECT_THROW(DerivedRows::Read(in), Error) << size;
  }
}

}  // namespace
}  // namespace cairn::code
