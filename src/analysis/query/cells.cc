#include "analysis/query/cells.h"

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "base/error.h"
#include "base/text.h"

namespace cairn {
namespace {

// Cells are hit at random, so without fetching ahead most of the time would go to cache misses.
constexpr size_t kRowsAhead = 16;

// Gives each distinct combination of a breakdown's keys a number, in the order in which they come.
class CellNumbers {
 public:
  explicit CellNumbers(const Breakdown& breakdown)
      : breakdown_(&breakdown), by_column_(breakdown.columns.size()) {}

  void Number(const EventBlock& block, std::vector<uint32_t>& numbers) {
    numbers.resize(block.size());
    NumberByIds(block, numbers);
    for (size_t level = 0; level < by_column_.size(); ++level) {
      auto& known = by_column_[level];
      const ColumnId id = breakdown_->columns[level];
      const Nanoseconds step = id == kTimeColumn ? breakdown_->time_step : 1;
      EventBlock::WithColumn(block, id, [&](const auto& column) {
        for (size_t row = 0; row < numbers.size(); ++row) {
          const auto value = static_cast<int64_t>(step == 1 ? column[row] : column[row] / step);
          numbers[row] = known.try_emplace({numbers[row], value}, known.size()).first->second;
        }
      });
    }
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;
  static constexpr size_t kMaxDirect = 1 << 21;

  void NumberByIds(const EventBlock& block, std::vector<uint32_t>& numbers) {
    const IdClasses& threads = breakdown_->threads;
    const IdClasses& stacks = breakdown_->stacks;
    for (size_t row = 0; row < numbers.size(); ++row) numbers[row] = stacks.Of(block.stacks[row]);
    if (const size_t width = threads.count(); width * stacks.count() <= kMaxDirect) {
      direct_.resize(width * stacks.count(), kNone);
      for (size_t row = 0; row < numbers.size(); ++row) {
        uint32_t& number = direct_[numbers[row] * width + threads.Of(block.threads[row])];
        if (number == kNone) number = count_++;
        numbers[row] = number;
      }
      return;
    }
    // Most stacks stay with one class of threads, and those need no hash map.
    first_uses_.resize(stacks.count(), {0, kNone});
    for (size_t row = 0; row < numbers.size(); ++row) {
      const uint32_t thread = threads.Of(block.threads[row]);
      auto& [first_thread, first_number] = first_uses_[numbers[row]];
      if (first_number == kNone) {
        first_thread = thread;
        first_number = count_++;
      }
      if (first_thread == thread) {
        numbers[row] = first_number;
        continue;
      }
      const auto [entry, added] = later_uses_.try_emplace({numbers[row], thread}, count_);
      count_ += added ? 1 : 0;
      numbers[row] = entry->second;
    }
  }

  const Breakdown* breakdown_;
  uint32_t count_ = 0;
  std::vector<uint32_t> direct_;
  std::vector<std::pair<uint32_t, uint32_t>> first_uses_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> later_uses_;
  std::vector<absl::flat_hash_map<std::pair<uint32_t, int64_t>, uint32_t>> by_column_;
};

// One thread's sums.
class CellSums {
 public:
  CellSums(const View& view, const Breakdown& breakdown)
      : view_(&view),
        breakdown_(&breakdown),
        counts_(view.kind(), kCountField),
        both_times_(view.HasTimeOfWait(breakdown.measures)),
        numbering_(breakdown) {}

  bool both_times() const { return both_times_; }

  Columns columns() const {
    Columns columns = counts_.columns();
    if (breakdown_->threads.count() > 1) columns.Add(kThreadColumn);
    if (breakdown_->stacks.count() > 1) columns.Add(kStackColumn);
    for (const ColumnId id : breakdown_->columns) columns.Add(id);
    for (const size_t field : breakdown_->measures) columns.AddField(field);
    return columns;
  }

  [[gnu::flatten]] void Add(ScannedBlock& block) {
    if (breakdown_->time_step > 1) view_->SplitWaits(block, breakdown_->time_step, both_times_);
    const bool uniform = view_->HasUniformWeightIn(block) && counts_.IsUniformIn(block);
    if (breakdown_->keep != Breakdown::Keep::kAll && !(uniform && Keeps(block, 0))) {
      block.KeepIf([&](size_t row) { return Keeps(block, row); });
      if (block.size() == 0) return;
    }
    FindCells(block);
    const auto weight_at = [&](size_t row) {
      return TallyOf(static_cast<int64_t>(view_->WeightOf(block, row)), counts_.Of(block, row));
    };
    if (uniform) {
      AddWeights(block, [same = weight_at(0)](size_t) { return same; });
    } else {
      AddWeights(block, weight_at);
    }
    const std::vector<size_t>& fields = breakdown_->measures;
    for (size_t i = 0; i < fields.size(); ++i) {
      for (size_t row = 0; row < block.size(); ++row) {
        if (block.values[fields[i]][row] == kNoNumber) continue;
        measures_[cells_[row] * fields.size() + i].Add(
            TallyOf(view_->ValueInRange(block, fields[i], row), counts_.Of(block, row)));
      }
    }
  }

  void Merge(const CellSums& other) {
    FindCells(other.examples_);
    const size_t width = breakdown_->measures.size();
    for (size_t from = 0; from < other.sums_.size(); ++from) {
      sums_[cells_[from]].Add(other.sums_[from]);
      for (size_t i = 0; i < width; ++i) {
        measures_[cells_[from] * width + i].Add(other.measures_[from * width + i]);
      }
    }
  }

  Cells Finish() && {
    std::vector<std::pair<uint64_t, uint32_t>> places;
    places.reserve(sums_.size());
    for (const Sum& sum : sums_) places.emplace_back(sum.first_place, places.size());
    std::ranges::stable_sort(places, {}, [](const auto& entry) { return entry.first; });
    const size_t width = breakdown_->measures.size();
    Cells cells{std::move(examples_), width + 1};
    cells.tallies.reserve(places.size() * cells.tallies_each);
    cells_.clear();
    for (const auto& [place, cell] : places) {
      cells_.push_back(cell);
      cells.tallies.push_back(sums_[cell].weight);
      std::copy_n(measures_.data() + cell * width, width, std::back_inserter(cells.tallies));
    }
    cells.examples.Reorder(cells_);
    return cells;
  }

 private:
  struct Sum {
    Tally weight;
    uint64_t first_place = UINT64_MAX;

    void Add(const Sum& other) {
      weight.Add(other.weight);
      first_place = std::min(first_place, other.first_place);
    }
  };

  // A row may stand for several events, of which only the sum is known.
  static Tally TallyOf(int64_t value, uint64_t count) {
    const int64_t each = count > 1 ? value / static_cast<int64_t>(count) : value;
    return {count, static_cast<uint64_t>(value), each, each};
  }

  bool Keeps(const EventBlock& block, size_t row) const {
    // A wait whose weight lies outside the range may still have some of its other time in it.
    return (both_times_ ? view_->weight().Of(block, row) : view_->WeightOf(block, row)) != 0 ||
           (breakdown_->keep == Breakdown::Keep::kCounted && counts_.Of(block, row) != 0);
  }

  // Sets `cells_` to the cell of each row, and adds the cells that are new.
  void FindCells(const EventBlock& block) {
    numbering_.Number(block, cells_);
    std::vector<uint32_t> new_rows;
    size_t count = sums_.size();
    for (uint32_t row = 0; row < cells_.size(); ++row) {
      if (cells_[row] < count) continue;
      new_rows.push_back(row);
      ++count;
    }
    if (new_rows.empty()) return;
    if (count > breakdown_->max_cells) {
      Fail("the table would have over {} groups; select fewer events, or group by fewer columns",
           WithCommas(breakdown_->max_cells));
    }
    EventBlock added = block;
    added.Reorder(new_rows);
    examples_.Append(added, 0, added.size());
    sums_.resize(count);
    measures_.resize(count * breakdown_->measures.size());
  }

  void AddWeights(const ScannedBlock& block, auto weight_at) {
    const size_t rows = block.size();
    cells_.resize(rows + kRowsAhead);
    const uint32_t* const cells = cells_.data();
    Sum* const sums = sums_.data();
    for (size_t row = 0; row < rows; ++row) {
      __builtin_prefetch(&sums[cells[row + kRowsAhead]].weight, 1);
      __builtin_prefetch(&sums[cells[row + kRowsAhead]].first_place, 1);
      sums[cells[row]].Add({weight_at(row), block.PlaceOf(row)});
    }
  }

  const View* view_;
  const Breakdown* breakdown_;
  Weight counts_;
  bool both_times_;
  CellNumbers numbering_;
  std::vector<uint32_t> cells_;  // By row of the block at hand.
  EventBlock examples_;
  std::vector<Sum> sums_;
  std::vector<Tally> measures_;
};

}  // namespace

IdClasses::IdClasses(std::vector<uint32_t> classes)
    : classes_(std::move(classes)), count_(classes_.empty() ? 1 : std::ranges::max(classes_) + 1) {}

IdClasses IdClasses::Each(size_t ids) {
  IdClasses each;
  each.count_ = std::max<size_t>(ids, 1);
  return each;
}

Cells SumEvents(const View& view, const Breakdown& breakdown) {
  const CellSums blank(view, breakdown);
  std::vector<CellSums> sums =
      Scan(view.events(), view.Request(blank.columns(), blank.both_times()))
          .Reduce(blank, std::mem_fn(&CellSums::Add));
  for (; sums.size() > 1; sums.pop_back()) sums.front().Merge(sums.back());
  return std::move(sums.front()).Finish();
}

Cells SumByStack(const View& view) {
  const Profile& profile = view.profile();
  std::vector<ProcessId> processes;
  for (const Thread& thread : profile.threads) processes.push_back(thread.process);
  return SumEvents(view, {.threads = IdClasses(std::move(processes)),
                          .stacks = IdClasses::Each(profile.stacks.size()),
                          .keep = Breakdown::Keep::kWeighty});
}

void SubtractByStack(Cells& whole, const Cells& part, const Profile& profile) {
  const auto key_of = [&](const Cells& cells, size_t cell) {
    return std::pair(profile.threads[cells.examples.threads[cell]].process,
                     cells.examples.stacks[cell]);
  };
  absl::flat_hash_map<std::pair<ProcessId, StackId>, Tally> taken(part.size());
  for (size_t cell = 0; cell < part.size(); ++cell)
    taken[key_of(part, cell)] = *part.TalliesOf(cell);
  std::vector<uint32_t> kept;
  for (uint32_t cell = 0; cell < whole.size(); ++cell) {
    Tally tally = whole.tallies[cell];
    if (const auto found = taken.find(key_of(whole, cell)); found != taken.end()) {
      tally.count -= found->second.count;
      tally.sum -= found->second.sum;
    }
    if (tally.sum == 0) continue;
    whole.tallies[kept.size()] = tally;
    kept.push_back(cell);
  }
  whole.tallies.resize(kept.size());
  whole.examples.Reorder(kept);
}

Cells SumByThreadAndStack(const View& view) {
  return SumEvents(view, {IdClasses::Each(view.profile().threads.size()),
                          IdClasses::Each(view.profile().stacks.size())});
}

uint64_t AddStackWeights(const View& view, std::vector<uint64_t>& weights) {
  weights.resize(view.profile().stacks.size());
  const Cells cells = SumEvents(view, {.stacks = IdClasses::Each(weights.size())});
  uint64_t total = 0;
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    weights[cells.examples.stacks[cell]] += cells.WeightOf(cell);
    total += cells.WeightOf(cell);
  }
  return total;
}

std::vector<uint64_t> ThreadWeights(const View& view) {
  std::vector<uint64_t> weights(view.profile().threads.size());
  const Cells cells = SumEvents(view, {IdClasses::Each(weights.size())});
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    weights[cells.examples.threads[cell]] = cells.WeightOf(cell);
  }
  return weights;
}

uint64_t TotalWeight(const View& view) {
  const Cells cells = SumEvents(view, {});
  return cells.size() > 0 ? cells.WeightOf(0) : 0;
}

}  // namespace cairn
