#include "analysis/weight.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace cairn {
namespace {

struct Definition {
  std::string_view name;
  std::string_view unit;
};

constexpr std::string_view kMicroseconds = "us";
constexpr std::array<Definition, 7> kWeights = {{{"count", "events"},
                                                 {"cpu", kMicroseconds},
                                                 {"wait", kMicroseconds},
                                                 {"ready", kMicroseconds},
                                                 {"bytes", "bytes"},
                                                 {"outstanding", "bytes"},
                                                 {"period", "period"}}};

// Most weights are the field of their name.
const Column<int64_t>* ColumnOf(const EventTable& table, std::string_view name) {
  if (name == kOutstandingWeight) {
    return table.FindValues(kReleasedField) != nullptr ? table.FindValues(kBytesField) : nullptr;
  }
  return name == "cpu" ? CpuTimeOf(table) : table.FindValues(name);
}

}  // namespace

const Column<int64_t>* CpuTimeOf(const EventTable& table) {
  for (const std::string_view name : {kCpuField, kPeriodField}) {
    const std::optional<size_t> field = table.kind.FindField(name);
    if (field && table.kind.fields[*field].type == FieldType::kDuration)
      return &table.values[*field];
  }
  return nullptr;
}

Weight::Weight(const EventTable& table, std::string_view name, Nanoseconds end)
    : name_(name.empty() ? kCountField : name),
      column_(ColumnOf(table, name_)),
      released_(name == kOutstandingWeight ? table.FindValues(kReleasedField) : nullptr),
      end_(static_cast<int64_t>(std::min<Nanoseconds>(end, INT64_MAX))) {
  const auto* definition = std::ranges::find(kWeights, name_, &Definition::name);
  if (definition == kWeights.end() || (column_ == nullptr && name_ != kCountField)) {
    std::vector<std::string_view> usable;
    for (const auto& [other, unit] : kWeights) {
      if (other == kCountField || ColumnOf(table, other) != nullptr) usable.push_back(other);
    }
    if (definition == kWeights.end()) {
      throw UsageError(fmt::format("'{}' is not a weight; {} events have: {}", name_,
                                   table.kind.name, fmt::join(usable, ", ")));
    }
    Fail(
        "{} events have no weight '{}'; they have: {}. --event chooses other events, and `cairn "
        "info` lists them",
        table.kind.name, name_, fmt::join(usable, ", "));
  }
  unit_ = name_ == kCountField && table.kind.name == kProfileEvent ? "samples" : definition->unit;
  divisor_ = unit_ == kMicroseconds ? kMicrosecond : 1;
}

}  // namespace cairn
