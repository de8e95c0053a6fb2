#include <absl/strings/str_join.h>

#include <numeric>

#include "analysis/butterfly.h"
#include "analysis/difference.h"
#include "analysis/hot_functions.h"
#include "analysis/summary_table.h"
#include "analysis/timeline.h"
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

TEST(Agreement, SelfWeightsAddUpInEveryView) {
  ExpectProperty([] {
    const Random random;
    const View view(random.profile, AnyTransforms());
    const WeightedPaths weighted(view);
    RC_ASSERT(Sum(HotFunctions(weighted), &FunctionWeight::self) == random.total);
    RC_ASSERT(Sum(CallTree::TopDown(weighted).nodes(), &CallTree::Node::self) == random.total);
    RC_ASSERT(Sum(CallTree::Inverted(weighted).nodes(), &CallTree::Node::self) == random.total);

    const Random other;
    const Difference difference(WeightedPaths(View(other.profile, {})), weighted, false);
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
    Words by = {*rc::gen::elementOf(TableKeyNames(view.table().kind))};
    for (const std::string& name : SomeOf({"stack", "thread", "cpu", "module", "function"})) {
      if (std::ranges::count(by, name) == 0) by.push_back(name);
    }
    const SummaryTable table(view,
                             {by, {"weight"}, *rc::gen::element<std::string>("max", by.back())});
    const auto own = [&](SummaryTable::GroupId group) {
      return static_cast<uint64_t>(
          std::get<int64_t>(table.ValueOf(group, 0, SummaryTable::Scope::kOwn)));
    };
    RC_ASSERT(Sum(table.Rows(), own) == random.total);
    std::set<Words> distinct;
    for (const auto row : table.Rows()) distinct.insert(table.KeysOf(row));
    for (const Words& keys : distinct) RC_ASSERT(keys.size() == by.size());
    for (SummaryTable::GroupId group = 0; group < table.groups().size(); ++group) {
      const uint64_t below =
          Sum(table.ChildrenOf(group), [&](auto id) { return table.WeightOf(id); });
      RC_ASSERT(table.WeightOf(group) == own(group) + below);
    }
  });
}

// The weight of a function's nodes that have no such node above them, and of all its own work.
std::pair<uint64_t, uint64_t> WeightsIn(const CallTree& tree, const std::vector<Symbol>& symbols,
                                        const std::string& name) {
  std::pair<uint64_t, uint64_t> weights;
  std::vector<bool> inside(tree.nodes().size());
  for (CallTree::NodeId id = 1; id < inside.size(); ++id) {
    const CallTree::Node& node = tree.nodes()[id];
    const bool matches = symbols[node.symbol].name == name;
    inside[id] = matches || inside[node.parent];
    if (matches && !inside[node.parent]) weights.first += node.total;
    if (matches) weights.second += node.self;
  }
  return weights;
}

TEST(Agreement, ATreeItsInversionAndTheButterfly) {
  ExpectProperty([] {
    const Random random;
    const std::string name = *rc::gen::element<std::string>("a", "c");
    const WeightedPaths weighted(View(random.profile, {}));
    const Butterfly butterfly(weighted, name);
    RC_ASSERT(butterfly.total == Sum(random.samples, [&](const Sample& sample) {
                return std::ranges::count(sample.names, name) > 0 ? sample.count : 0;
              }));
    const std::pair weights(butterfly.total, butterfly.self);
    RC_ASSERT(WeightsIn(CallTree::TopDown(weighted), weighted.paths.symbols(), name) == weights);
    RC_ASSERT(WeightsIn(CallTree::Inverted(weighted), weighted.paths.symbols(), name) == weights);
    RC_ASSERT(butterfly.callers.nodes()[CallTree::kRoot].total == butterfly.total);
    RC_ASSERT(butterfly.callees.nodes()[CallTree::kRoot].total == butterfly.total - butterfly.self);

    const View started(random.profile, {.transforms = {.start_at = name}});
    RC_ASSERT(WeightedPaths(started).total == butterfly.total);
  });
}

}  // namespace
}  // namespace cairn::test
