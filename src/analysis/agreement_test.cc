#include <absl/strings/str_join.h>

#include <numeric>

#include "analysis/query/group_tree.h"
#include "analysis/stacks/difference.h"
#include "analysis/stacks/hot_functions.h"
#include "analysis/time/timeline.h"
#include "support/made_profile.h"
#include "support/property.h"

// Every view of a random profile must tell the same story.
namespace cairn::test {
namespace {

Words SomeOf(const Words& words) {
  return *rc::gen::resize(6, rc::gen::container<Words>(rc::gen::elementOf(words)));
}

struct Sample {
  Words names;
  uint64_t count = 0;
};

struct Random {
  std::vector<Sample> samples;
  Profile profile;
  uint64_t total = 0;

  Random() {
    MadeProfile made;
    for (int stacks = *rc::gen::inRange(0, 25); stacks > 0; --stacks) {
      const Sample& sample = samples.emplace_back(Sample{
          SomeOf({"a", "b", "c", "lib!d", "lib!e", "x_[l]"}), *rc::gen::inRange<uint64_t>(1, 9)});
      const bool inlines = !sample.names.empty() && *rc::gen::arbitrary<bool>();
      made.On(*rc::gen::element(1, 2, 3), *rc::gen::inRange<Nanoseconds>(0, kSecond));
      made.Add(static_cast<int>(sample.count),
               absl::StrJoin(sample.names, ";") + (inlines ? ";i_[i]" : ""),
               *rc::gen::element(StackEnd::kRoot, StackEnd::kDepthLimit));
      total += sample.count;
    }
    profile = made.Finish();
  }
};

Selection AnyTransforms() {
  return {.transforms = {*rc::gen::arbitrary<bool>(), "", SomeOf({"b", "i", "none"}),
                         SomeOf({"lib", "none"}), *rc::gen::arbitrary<bool>()}};
}

uint64_t Sum(const auto& items, auto weight) {
  uint64_t sum = 0;
  for (const auto& item : items) sum += std::invoke(weight, item);
  return sum;
}

std::vector<GroupTree::GroupId> AllGroups(GroupTree& tree) {
  std::vector<GroupTree::GroupId> groups = {GroupTree::kRoot};
  for (size_t i = 0; i < groups.size(); ++i) {
    std::ranges::copy(tree.ChildrenOf(groups[i]), std::back_inserter(groups));
  }
  return groups;
}

TEST(Agreement, SelfWeightsAddUpInEveryView) {
  ExpectProperty([] {
    const Random random;
    const View view(random.profile, AnyTransforms());
    const WeightedPaths weighted(view);
    RC_ASSERT(Sum(HotFunctions(weighted), &FunctionWeight::self) == random.total);
    for (const bool inverted : {false, true}) {
      CallPaths paths(view.profile());
      GroupTree tree(view, paths, Grouping::OfCalls(inverted));
      const uint64_t counted = tree.CountGroups();
      RC_ASSERT(Sum(AllGroups(tree), [&](auto id) { return tree.SelfOf(id); }) == random.total);
      RC_ASSERT(AllGroups(tree).size() == counted + 1);
    }

    const Random other;
    const Difference difference(Runs(View(other.profile, {})), Runs(view), false);
    RC_ASSERT(Sum(difference.functions(), [](auto& one) { return one.self.after; }) ==
              random.total);
    RC_ASSERT(Sum(difference.stacks(), [](auto& one) { return one.weight.before; }) == other.total);

    const Timeline timeline(View(random.profile, {.weight = "cpu"}), *rc::gen::inRange(1, 2000));
    RC_ASSERT(Sum(timeline.processes, [](const Activity& process) {
                return Sum(process.bins, std::identity());
              }) == random.total * MadeProfile::kPeriod);
  });
}

TEST(Agreement, EveryGroupingAddsUp) {
  ExpectProperty([] {
    const Random random;
    const View view(random.profile, AnyTransforms());
    Words by = {*rc::gen::elementOf(TableKeyNames(view.kind()))};
    for (const std::string& name : SomeOf({"stack", "thread", "cpu", "module", "function"})) {
      if (std::ranges::count(by, name) == 0) by.push_back(name);
    }
    CallPaths paths(view.profile());
    GroupTree table(view, paths,
                    {.by = by,
                     .columns = {"weight"},
                     .sort = *rc::gen::element<std::string>("max", by.back())});
    const auto own = [&](GroupTree::GroupId group) {
      return static_cast<uint64_t>(
          std::get<int64_t>(table.ValueOf(group, 0, GroupTree::kRoot, GroupTree::Scope::kOwn)));
    };
    RC_ASSERT(Sum(table.Rows(), own) == random.total);
    std::set<Words> distinct;
    for (const auto row : table.Rows()) distinct.insert(table.LabelsTo(row));
    for (const Words& keys : distinct) RC_ASSERT(keys.size() == by.size());
    for (const GroupTree::GroupId group : AllGroups(table) | std::views::drop(1)) {
      const uint64_t below =
          Sum(table.ChildrenOf(group), [&](auto id) { return table.WeightOf(id); });
      RC_ASSERT(table.WeightOf(group) == own(group) + below);
    }
  });
}

// The weight of a function's nodes that have no such node above them, and of all its own work.
std::pair<uint64_t, uint64_t> WeightsIn(GroupTree&& tree, const std::string& name) {
  std::pair<uint64_t, uint64_t> weights;
  std::map<GroupTree::GroupId, bool> inside;
  for (const GroupTree::GroupId id : AllGroups(tree) | std::views::drop(1)) {
    const bool matches = tree.NameOf(id) == name;
    inside[id] = matches || inside[tree.ParentOf(id)];
    if (matches && !inside[tree.ParentOf(id)]) weights.first += tree.WeightOf(id);
    if (matches) weights.second += tree.SelfOf(id);
  }
  return weights;
}

TEST(Agreement, ATreeItsInversionAndTheButterfly) {
  ExpectProperty([] {
    const Random random;
    const std::string name = *rc::gen::element<std::string>("a", "c");
    const View view(random.profile, {});
    CallPaths paths(random.profile);
    const auto [total, self] = WeightsIn(GroupTree(view, paths, Grouping::OfCalls(false)), name);
    RC_ASSERT(total == Sum(random.samples, [&](const Sample& sample) {
                return std::ranges::count(sample.names, name) > 0 ? sample.count : 0;
              }));
    RC_ASSERT(WeightsIn(GroupTree(view, paths, Grouping::OfCalls(true)), name) ==
              std::pair(total, self));
    const auto side = [&](bool callers) {
      const Grouping grouping{
          .by = {"stack"}, .inverted = callers, .base = name, .as_call_tree = true};
      return GroupTree(view, paths, grouping).WeightOf(GroupTree::kRoot);
    };
    RC_ASSERT(side(true) == total);
    RC_ASSERT(side(false) == total - self);

    const View started(random.profile, {.transforms = {.start_at = name}});
    RC_ASSERT(WeightedPaths(started).total == total);
  });
}

}  // namespace
}  // namespace cairn::test
