#pragma once

#include <algorithm>
#include <string>
#include <variant>
#include <vector>

#include "analysis/view.h"

namespace cairn {

struct Tally {
  uint64_t count = 0;
  uint64_t sum = 0;  // Two's complement, for fields that can be negative.
  int64_t min = INT64_MAX;
  int64_t max = INT64_MIN;

  bool empty() const { return min > max; }
  void Add(const Tally& other) {
    count += other.count;
    sum += other.sum;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }
};

// The columns of totals in a table. A group of events needs one Tally for each measure: first the
// weight, and then each field that a column names. The view must outlive it.
class TableTotals {
 public:
  using Value = std::variant<int64_t, double>;
  enum class Statistic : uint8_t { kCount, kSum, kPercent, kSelf, kMin, kMean, kMax };
  struct Total {
    Statistic statistic = Statistic::kSum;
    size_t measure = 0;
  };

  explicit TableTotals(const View& view);

  // count, weight, percent, self, min, mean or max; or sum:, min:, mean: or max: and a field.
  // Throws a UsageError for any other name. It may add a measure, so call it before Add.
  Total Parse(const std::string& name);
  size_t measures() const { return measures_.size(); }

  // Whether a row of this weight belongs in a table at all.
  bool Counts(size_t row, uint64_t weight) const {
    return weight != 0 || (!only_outstanding_ && counts_.Of(row) != 0);
  }
  void Add(size_t row, uint64_t weight, Tally* tallies) const {
    const uint64_t count = counts_.Of(row);
    for (size_t i = 0; i < measures_.size(); ++i) {
      const int64_t value = i == 0 ? static_cast<int64_t>(weight) : (*measures_[i])[row];
      const int64_t each = count > 1 ? value / static_cast<int64_t>(count) : value;
      tallies[i].Add({count, static_cast<uint64_t>(value), each, each});
    }
  }

  // `self` and `whole` are weights as Weight::Of gives them; the result is in the weight's unit.
  Value Compute(Total total, const Tally* tallies, uint64_t self, uint64_t whole) const;
  // "count", "percent", the weight's unit, or that of a field.
  std::string_view UnitOf(Total total) const;
  // "ns", "bytes" or "number".
  static std::string_view UnitOf(FieldType type);

 private:
  const View& view_;
  Weight counts_;
  bool only_outstanding_;
  std::vector<const Column<int64_t>*> measures_ = {nullptr};
};

}  // namespace cairn
