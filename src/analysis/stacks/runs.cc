#include "analysis/stacks/runs.h"

#include "analysis/heap/allocations.h"
#include "analysis/query/cells.h"
#include "analysis/stacks/source_files.h"
#include "profile/copier.h"
#include "profile/facts.h"
#include "profile/heap.h"

namespace cairn {

namespace {

struct Sums {
  double weight = 0;
  double variance = 0;

  Sums& operator+=(const Sums& more) {
    weight += more.weight;
    variance += more.variance;
    return *this;
  }
  double grain() const { return weight > 0 ? variance / weight : 0; }
};

// Events come at random, so their sum's variance is the sum of their squares. A row with a count is
// that many events; but a sampled allocation is one, however many it stands for.
std::vector<Sums> SumsByStack(const View& view) {
  const Weight counts(view.kind(), kCountField);
  const bool is_estimate =
      HasLifetimes(view.kind()) && facts::Number(view.profile(), kHeapSampleFact).has_value();
  const auto add = [&](std::vector<Sums>& sums, const ScannedBlock& block) {
    for (size_t row = 0; row < block.size(); ++row) {
      const auto weight = static_cast<double>(view.WeightOf(block, row));
      const uint64_t events = is_estimate ? 1 : std::max<uint64_t>(counts.Of(block, row), 1);
      sums[block.stacks[row]] += {weight, weight * weight / static_cast<double>(events)};
    }
  };
  Columns columns = counts.columns();
  columns.Add(kStackColumn);
  std::vector<Sums> all(view.profile().stacks.size());
  for (const std::vector<Sums>& part :
       Scan(view.events(), view.Request(columns)).Reduce(all, add)) {
    for (StackId stack = 0; stack < all.size(); ++stack) all[stack] += part[stack];
  }
  return all;
}

// The CPU time that the first sample stands for, if the events are such samples.
std::optional<int64_t> FirstPeriodOf(const View& view) {
  const std::optional<size_t> period = view.kind().FindField(kPeriodField);
  if (!period || period != CpuFieldOf(view.kind()) || view.empty()) return std::nullopt;
  EventBlock block;
  const std::optional<size_t> count = view.kind().FindField(kCountField);
  OrderedScan(view.events(), {.columns = Columns().AddField(period).AddField(count)}).Next(block);
  return block.values[*period][0] / (count ? std::max<int64_t>(block.values[*count][0], 1) : 1);
}

}  // namespace

bool HaveOtherRates(const View& before, const View& after) {
  const std::optional<int64_t> first = FirstPeriodOf(before);
  const std::optional<int64_t> second = FirstPeriodOf(after);
  return first && second && first != second;
}

Runs::Runs(const View& view) : weighted(view), ends{weighted.entries.size()} {
  const std::vector<Sums> by_stack = SumsByStack(view);
  std::vector<Sums> by_path(weighted.paths.nodes().size());
  for (StackId stack = 0; stack < by_stack.size(); ++stack) {
    if (by_stack[stack].weight > 0) by_path.at(weighted.paths.PathOf(stack)) += by_stack[stack];
  }
  for (const WeightedPaths::Entry& entry : weighted.entries)
    grains.push_back(by_path[entry.path].grain());
}

void RunJoiner::Add(const View& view) {
  ProfileCopier copier(view.profile(), builder_);
  const std::vector<Sums> by_stack = SumsByStack(view);
  const Cells cells = SumByStack(view);
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    const StackId stack = cells.examples.stacks[cell];
    entries_.push_back({0, copier.StackOf(stack), cells.WeightOf(cell)});
    grains_.push_back(by_stack[stack].grain());
  }
  ends_.push_back(entries_.size());
}

Runs RunJoiner::Finish() && {
  const auto tables = std::make_shared<Profile>(std::move(builder_).Finish());
  NameSourceFilesApart(*tables);
  Runs runs(View(*tables, {}));
  runs.own_tables = tables;
  runs.ends = std::move(ends_);
  runs.grains = std::move(grains_);
  for (WeightedPaths::Entry& entry : entries_) {
    entry.path = runs.weighted.paths.PathOf(entry.path);
    runs.weighted.total += entry.weight;
  }
  runs.weighted.entries = std::move(entries_);
  return runs;
}

}  // namespace cairn
