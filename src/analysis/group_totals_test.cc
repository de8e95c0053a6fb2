#include "analysis/group_totals.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "analysis/butterfly.h"
#include "analysis/summary_table.h"
#include "profile/waits.h"
#include "support/made_profile.h"

namespace cairn {
namespace {

using Sums = std::map<std::string, std::vector<TableTotals::Value>>;

const std::vector<std::string> kColumns = {"count", "weight", "percent", "max"};

Profile RandomProfile(unsigned seed) {
  std::mt19937 random(seed);
  test::MadeProfile made;
  for (uint32_t tid = 1; tid <= 3; ++tid) {
    made.On(tid);
    for (int i = 0; i < 40; ++i) {
      std::string stack = "main";
      for (unsigned depth = random() % 12; depth > 0; --depth) {
        stack += fmt::format(";f{}", random() % 3);
      }
      made.Add(1 + random() % 3, stack);
    }
  }
  return made.Finish();
}

std::unique_ptr<GroupTotals> TotalsOf(const Profile& profile, CallPaths& paths,
                                      const Grouping& grouping, const Selection& selection) {
  const auto tree =
      std::make_shared<GroupTree>(profile, "", grouping, paths, 0, profile.events[0].size());
  BlockSums<Tally> blocks;
  return std::make_unique<GroupTotals>(tree, profile, selection, kColumns, Ordering(), blocks);
}

void Collect(GroupTotals& totals, GroupTree::GroupId parent, const std::string& way, Sums& sums) {
  for (const GroupTree::GroupId id : totals.ChildrenOf(parent)) {
    const std::string name = way + "/" + totals.tree().TextOf(id);
    for (size_t i = 0; i < kColumns.size(); ++i) sums[name].push_back(totals.ValueOf(id, i, 0));
    EXPECT_EQ(totals.HasChildren(id), !totals.ChildrenOf(id).empty()) << name;
    Collect(totals, id, name, sums);
  }
}

void Collect(const SummaryTable& table, SummaryTable::GroupId parent, const std::string& way,
             Sums& sums) {
  for (const SummaryTable::GroupId id : table.ChildrenOf(parent)) {
    const std::string name = way + "/" + table.TextOf(id);
    for (size_t i = 0; i < kColumns.size(); ++i) sums[name].push_back(table.ValueOf(id, i));
    Collect(table, id, name, sums);
  }
}

TEST(GroupTotalsTest, AgreeWithTheSummaryTable) {
  const std::vector<std::vector<std::string>> groupings = {
      {"stack"}, {"thread", "stack"}, {"stack", "tid"}, {"function", "thread"}};
  for (unsigned seed = 0; seed < 12; ++seed) {
    const Profile profile = RandomProfile(seed);
    const std::vector<std::string>& by = groupings[seed % groupings.size()];
    Selection selection{.weight = "cpu", .from = seed * kMillisecond, .to = 60 * kMillisecond};
    if (seed % 3 == 0) selection.exact_threads = {0, 2};
    CallPaths paths(profile);
    Sums found;
    Collect(*TotalsOf(profile, paths, {by}, selection), GroupTree::kRoot, "", found);
    const View view(profile, selection);
    Sums expected;
    Collect(SummaryTable(view, {by, kColumns}), SummaryTable::kRoot, "", expected);
    ASSERT_FALSE(expected.empty());
    EXPECT_EQ(found, expected) << "seed " << seed;
  }
}

TEST(GroupTotalsTest, AgreeWithTheButterfly) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const Profile profile = RandomProfile(seed);
    const WeightedPaths weighted((View(profile, {})));
    const Butterfly butterfly(weighted, "f1");
    const bool callers = seed % 2 == 0;
    const CallTree& tree = callers ? butterfly.callers : butterfly.callees;
    std::map<std::string, uint64_t> expected;
    for (const CallTree::NodeId id : tree.ChildrenOf(CallTree::kRoot)) {
      expected[weighted.paths.symbols()[tree.nodes()[id].symbol].name] = tree.nodes()[id].total;
    }
    CallPaths paths(profile);
    const auto totals = TotalsOf(profile, paths, {{"stack"}, callers, "f1"}, {});
    ASSERT_EQ(totals->ChildrenOf(GroupTree::kRoot).size(), 1U);
    const GroupTree::GroupId base = totals->ChildrenOf(GroupTree::kRoot)[0];
    std::map<std::string, uint64_t> found;
    for (const GroupTree::GroupId id : totals->ChildrenOf(base)) {
      found[totals->tree().TextOf(id)] = totals->WeightOf(id);
    }
    EXPECT_EQ(found, expected) << "seed " << seed;
    EXPECT_EQ(totals->WeightOf(base), butterfly.total);
    if (!callers) {
      EXPECT_EQ(totals->SelfOf(base), butterfly.self);
    }
  }
}

TEST(BlockSumsTest, GiveEveryRangeItsOwnSum) {
  std::mt19937 random(1);
  BlockSums<uint64_t> blocks;
  for (int i = 0; i < 200; ++i) {
    const uint64_t first = random() % 5000;
    const uint64_t end = first + random() % 5000;
    const std::vector<uint64_t> sums =
        blocks.Sum(first, end, 2, [](size_t row, size_t stop, uint64_t* to) {
          for (; row < stop; ++row) {
            to[0] += 1;
            to[1] += 2 * row + 1;
          }
        });
    EXPECT_THAT(sums, testing::ElementsAre(end - first, end * end - first * first));
  }
}

TEST(GroupTotalsTest, CountThePartOfAWaitThatLiesInTheRange) {
  ProfileBuilder builder;
  const ThreadId thread = builder.AddThread({1, builder.AddProcess({1, "app"}), "app"});
  const KindId kind = builder.AddKind(
      {std::string(waits::kEvent), {{std::string(waits::kWaitField), FieldType::kDuration}}});
  const std::array<int64_t, 1> wait = {10 * kSecond};
  builder.AddEvent(kind, {.time = kSecond, .thread = thread, .values = wait});
  const Profile profile = std::move(builder).Finish();
  CallPaths paths(profile);
  const Selection inside{.weight = "wait", .from = 4 * kSecond, .to = 6 * kSecond};
  EXPECT_EQ(TotalsOf(profile, paths, {{"thread"}}, inside)->WeightOf(0), 2 * kSecond);
  const Selection after{.weight = "wait", .from = 11 * kSecond};
  EXPECT_TRUE(TotalsOf(profile, paths, {{"thread"}}, after)->IsEmpty(0));
}

}  // namespace
}  // namespace cairn
