#pragma once

#include <string>
#include <variant>
#include <vector>

#include "analysis/query/cells.h"

namespace cairn {

// The columns of totals in a table. A group of events needs one Tally for each measure: first the
// weight, and then each field that a column names. The view must outlive it.
class TableTotals {
 public:
  using Value = std::variant<int64_t, double>;
  enum class Statistic : uint8_t { kCount, kSum, kPercent, kSelf, kMin, kMean, kMax, kPercentile };
  struct Total {
    Statistic statistic = Statistic::kSum;
    size_t measure = 0;
    double percent = 0;
  };

  explicit TableTotals(const View& view) : view_(view) {}

  // count, weight, percent, self, min, mean or max; or sum:, min:, mean:, max: or such as p99: and
  // a field. Throws a UsageError for any other name. It may add a measure, so call it before
  // fields().
  Total Parse(const std::string& name);
  // The measures after the weight.
  const std::vector<size_t>& fields() const { return fields_; }
  // A percentile needs a cell for each value of its field.
  const std::vector<ColumnId>& exact_columns() const { return exact_columns_; }
  // `tallies` are those of a group's cells.
  static Value PercentileOf(Total total, std::vector<Tally> tallies);

  // `tally` is of the total's measure; for kSelf, of the group's own weight. `whole` is a weight as
  // Weight::Of gives it. The result is in the weight's unit.
  Value Compute(Total total, const Tally& tally, uint64_t whole) const;
  // "count", "percent", the weight's unit, or that of a field.
  std::string_view UnitOf(Total total) const;
  // "ns", "bytes" or "number".
  static std::string_view UnitOf(FieldType type);

 private:
  const View& view_;
  std::vector<size_t> fields_;
  std::vector<ColumnId> exact_columns_;
};

}  // namespace cairn
