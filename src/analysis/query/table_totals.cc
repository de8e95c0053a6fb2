#include "analysis/query/table_totals.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "analysis/query/event_span.h"
#include "analysis/query/field_text.h"
#include "analysis/query/percentile.h"
#include "base/error.h"
#include "base/text.h"

namespace cairn {

TableTotals::Total TableTotals::Parse(const std::string& name) {
  static const std::map<std::string, Statistic> kOfWeight = {
      {"count", Statistic::kCount}, {"weight", Statistic::kSum}, {"percent", Statistic::kPercent},
      {"self", Statistic::kSelf},   {"min", Statistic::kMin},    {"mean", Statistic::kMean},
      {"max", Statistic::kMax}};
  if (const auto found = kOfWeight.find(name); found != kOfWeight.end()) return {found->second};
  const std::vector<Field>& fields = view_.kind().fields;
  std::vector<std::string_view> amounts;
  std::string percentile = "p50:";
  double percent = 0;
  RE2::PartialMatch(name, R"(^(p(100|\d\d?(?:\.\d{1,4})?):))", &percentile, &percent);
  for (size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    if (!IsAmount(field.type)) continue;
    amounts.emplace_back(field.name);
    for (const auto& [prefix, statistic] : {std::pair{percentile.c_str(), Statistic::kPercentile},
                                            {"sum:", Statistic::kSum},
                                            {"min:", Statistic::kMin},
                                            {"mean:", Statistic::kMean},
                                            {"max:", Statistic::kMax}}) {
      if (name != prefix + field.name &&
          (name != prefix + std::string("duration") || i != DurationFieldOf(view_.kind())))
        continue;
      const size_t index = std::ranges::find(fields_, i) - fields_.begin();
      if (index == fields_.size()) fields_.push_back(i);
      if (statistic == Statistic::kPercentile &&
          std::ranges::count(exact_columns_, FieldColumn(i)) == 0)
        exact_columns_.push_back(FieldColumn(i));
      return {statistic, index + 1, percent};
    }
  }
  throw UsageError(fmt::format(
      "'{}' is not a column of totals; give count, weight, percent, self, min, mean or max{}{}",
      name, amounts.empty() ? "" : ", or sum:, min:, mean:, max: or such as p99: with one of: ",
      fmt::join(amounts, ", ")));
}

TableTotals::Value TableTotals::PercentileOf(Total total, std::vector<Tally> tallies) {
  std::ranges::sort(tallies, {}, &Tally::min);
  uint64_t count = 0;
  for (const Tally& tally : tallies) count += tally.count;
  uint64_t rank = RankOfPercentile(total.percent, count);
  for (const Tally& tally : tallies) {
    if (rank <= tally.count) return tally.min;
    rank -= tally.count;
  }
  return 0;
}

TableTotals::Value TableTotals::Compute(Total total, const Tally& tally, uint64_t whole) const {
  const auto shown = [&](uint64_t value) {
    return static_cast<int64_t>(total.measure == 0 ? view_.weight().Shown(value) : value);
  };
  if (tally.empty()) return 0;
  switch (total.statistic) {
    case Statistic::kCount: return static_cast<int64_t>(tally.count);
    case Statistic::kSelf:
    case Statistic::kSum: return shown(tally.sum);
    case Statistic::kPercent: return Percent(tally.sum, whole);
    case Statistic::kMin: return shown(tally.min);
    case Statistic::kMax: return shown(tally.max);
    case Statistic::kPercentile:
    case Statistic::kMean: break;
  }
  const uint64_t divisor = total.measure == 0 ? view_.weight().divisor() : 1;
  return static_cast<double>(static_cast<int64_t>(tally.sum)) / static_cast<double>(divisor) /
         static_cast<double>(std::max<uint64_t>(tally.count, 1));
}

std::string_view TableTotals::UnitOf(Total total) const {
  if (total.statistic == Statistic::kCount) return "count";
  if (total.statistic == Statistic::kPercent) return "percent";
  if (total.measure == 0) return view_.weight().unit();
  return UnitOf(view_.kind().fields[fields_[total.measure - 1]].type);
}

std::string_view TableTotals::UnitOf(FieldType type) {
  if (type == FieldType::kDuration) return "ns";
  return type == FieldType::kBytes ? "bytes" : "number";
}

}  // namespace cairn
