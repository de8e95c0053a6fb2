#include "analysis/query/group_tree.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "profile/waits.h"
#include "support/made_profile.h"

// The oracle here takes the samples one by one, and knows nothing of cells, paths or blocks.
namespace cairn::test {
namespace {

struct ModelSample {
  uint32_t tid = 0;
  Nanoseconds time = 0;
  Words calls;
};

// Its count, and then its weight and its own weight in microseconds, by the labels on the way.
using GroupSums = std::map<Words, std::array<int64_t, 3>>;

// There are enough samples for several blocks, and so for several threads to read them.
std::pair<Profile, std::vector<ModelSample>> RandomSamples(unsigned seed, int most_repeats) {
  std::mt19937 random(seed);
  MadeProfile made;
  std::vector<ModelSample> samples;
  for (uint32_t tid = 1; tid <= 3; ++tid) {
    made.On(tid);
    Nanoseconds time = 0;
    for (int i = 0; i < 40; ++i) {
      Words calls = {"main"};
      for (unsigned depth = random() % 12; depth > 0; --depth) {
        calls.push_back(fmt::format("f{}", random() % 3));
      }
      const int repeats = 1 + static_cast<int>(random() % most_repeats);
      made.Add(repeats, absl::StrJoin(calls, ";"));
      for (int k = 0; k < repeats; ++k, time += MadeProfile::kPeriod) {
        samples.push_back({tid, time, calls});
      }
    }
  }
  return {made.Finish(), samples};
}

// Empty if the grouping leaves the sample out.
Words CallsFor(const Grouping& grouping, Words calls) {
  if (grouping.inverted) {
    const auto outermost = std::ranges::find(calls, grouping.base);
    if (!grouping.base.empty())
      calls.erase(outermost == calls.end() ? calls.begin() : outermost + 1, calls.end());
    std::ranges::reverse(calls);
  } else if (!grouping.base.empty()) {
    const auto innermost = std::find(calls.rbegin(), calls.rend(), grouping.base);
    calls.erase(calls.begin(), innermost == calls.rend() ? calls.end() : innermost.base() - 1);
  }
  return calls;
}

GroupSums ModelSums(const std::vector<ModelSample>& samples, const Grouping& grouping,
                    const Selection& selection) {
  constexpr int64_t kWeight = MadeProfile::kPeriod / kMicrosecond;
  GroupSums sums;
  for (const ModelSample& sample : samples) {
    const Words calls = CallsFor(grouping, sample.calls);
    if (sample.time < selection.from || sample.time >= selection.to || calls.empty() ||
        (selection.exact_threads && sample.tid == 2)) {
      continue;
    }
    Words way;
    for (const std::string& key : grouping.by) {
      const Words labels =
          key == "stack" ? calls
                         : Words{key == "tid" ? std::to_string(sample.tid) : sample.calls.back()};
      for (const std::string& label : labels) {
        way.push_back(key + "=" + label);
        auto& [count, weight, self] = sums[way];
        ++count;
        weight += kWeight;
        const bool is_innermost = &label == (grouping.inverted ? &labels.front() : &labels.back());
        self += key == "stack" && is_innermost ? kWeight : 0;
      }
    }
  }
  return sums;
}

void CollectSums(GroupTree& tree, GroupTree::GroupId parent, const Words& way, GroupSums& sums) {
  uint64_t before = UINT64_MAX;
  for (const GroupTree::GroupId id : tree.ChildrenOf(parent)) {
    Words here = way;
    here.push_back(tree.keys()[tree.LevelOf(id)].name + "=" + tree.LabelOf(id));
    const size_t columns = tree.SymbolOf(id) != nullptr ? 3 : 2;
    for (size_t i = 0; i < columns; ++i) sums[here][i] += std::get<int64_t>(tree.ValueOf(id, i));
    EXPECT_LE(tree.WeightOf(id), std::exchange(before, tree.WeightOf(id)));
    const bool has_children = tree.HasChildren(id);
    EXPECT_EQ(has_children, !tree.ChildrenOf(id).empty());
    CollectSums(tree, id, here, sums);
  }
}

TEST(GroupTree, AgreesWithTheSamplesTakenOneByOne) {
  const std::vector<Words> groupings = {
      {"stack"}, {"tid", "stack"}, {"stack", "tid"}, {"function", "tid"}};
  for (unsigned seed = 0; seed < 32; ++seed) {
    const auto [profile, samples] = RandomSamples(seed, 3);
    Grouping grouping{.by = groupings[seed % 4],
                      .inverted = seed / 4 % 2 == 1,
                      .columns = {"count", "weight", "self"}};
    if (seed / 8 % 2 == 1 && seed % 4 != 3) grouping.base = "f1";
    Selection selection{.weight = "cpu", .from = seed * kMillisecond, .to = 60 * kMillisecond};
    if (seed % 3 == 0) selection.exact_threads = {0, 2};
    CallPaths paths(profile);
    GroupTree tree(View(profile, selection), paths, grouping);
    const uint64_t counted = tree.CountGroups();
    GroupSums found;
    CollectSums(tree, GroupTree::kRoot, {}, found);
    ASSERT_FALSE(found.empty());
    EXPECT_EQ(found, ModelSums(samples, grouping, selection)) << "seed " << seed;
    EXPECT_EQ(counted, found.size());
  }
}

TEST(ThreadedQuery, SumsManyBlocksOnSeveralCores) {
  const auto [profile, samples] = RandomSamples(1, 4000);
  ASSERT_GT(profile.events[0].blocks.size(), 2);
  const Grouping grouping{.by = {"function", "tid"}, .columns = {"count", "weight"}};
  for (const Nanoseconds from : {Nanoseconds{0}, 30 * kSecond}) {
    const Selection selection{.weight = "cpu", .from = from, .to = 70 * kSecond};
    CallPaths paths(profile);
    GroupTree tree(View(profile, selection), paths, grouping);
    GroupSums found;
    CollectSums(tree, GroupTree::kRoot, {}, found);
    EXPECT_EQ(found, ModelSums(samples, grouping, selection));
  }
}

TEST(GroupTree, CountsThePartOfAWaitThatLiesInTheRange) {
  ProfileBuilder builder;
  const ThreadId thread = builder.AddThread({1, builder.AddProcess({1, "app"}), "app"});
  const KindId kind = builder.AddKind(
      {std::string(waits::kEvent), {{std::string(waits::kWaitField), FieldType::kDuration}}});
  const std::array<int64_t, 1> wait = {10 * kSecond};
  builder.AddEvent(kind, {.time = kSecond, .thread = thread, .values = wait});
  const Profile profile = std::move(builder).Finish();
  CallPaths paths(profile);
  const View inside(profile, {.weight = "wait", .from = 4 * kSecond, .to = 6 * kSecond});
  EXPECT_EQ(GroupTree(inside, paths, {{"thread"}}).WeightOf(GroupTree::kRoot), 2 * kSecond);
  const View after(profile, {.weight = "wait", .from = 11 * kSecond});
  EXPECT_TRUE(GroupTree(after, paths, {{"thread"}}).empty());
}

}  // namespace
}  // namespace cairn::test
