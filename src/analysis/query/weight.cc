#include "analysis/query/weight.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "analysis/heap/allocations.h"
#include "analysis/query/event_span.h"
#include "base/error.h"
#include "base/text.h"
#include "profile/default_weight.h"

namespace cairn {
namespace {

struct Definition {
  std::string_view name;
  std::string_view unit;
};

constexpr std::string_view kMicroseconds = "us";
constexpr std::array<Definition, 11> kWeights = {{{"count", "events"},
                                                  {"cpu", kMicroseconds},
                                                  {"wall", kMicroseconds},
                                                  {"wait", kMicroseconds},
                                                  {"ready", kMicroseconds},
                                                  {"duration", kMicroseconds},
                                                  {"bytes", "bytes"},
                                                  {"outstanding", "bytes"},
                                                  {"peak", "bytes"},
                                                  {"growth", "bytes"},
                                                  {"period", "period"}}};

// Most weights are the field of their name.
std::optional<size_t> FieldOfWeight(const EventKind& kind, std::string_view name) {
  if (name == kPeakWeight && !HasLifetimes(kind)) return std::nullopt;
  if (IsOfHeldMemory(name)) {
    return kind.FindField(kReleasedField) ? kind.FindField(kBytesField) : std::nullopt;
  }
  if (name == "duration") return DurationFieldOf(kind);
  if (name == kWallField) return kind.FindField(name, FieldType::kDuration);
  return name == "cpu" ? CpuFieldOf(kind) : kind.FindField(name);
}

}  // namespace

std::optional<size_t> CpuFieldOf(const EventKind& kind) {
  const std::optional<size_t> cpu = kind.FindField(kCpuField, FieldType::kDuration);
  return cpu ? cpu : kind.FindField(kPeriodField, FieldType::kDuration);
}

Weight::Weight(const EventKind& kind, std::string_view name, Nanoseconds end, Nanoseconds start)
    : name_(name.empty() ? kCountField : name),
      field_(FieldOfWeight(kind, name_)),
      released_(IsOfHeldMemory(name) ? kind.FindField(kReleasedField) : std::nullopt),
      lifetime_(name == kPeakWeight ? kind.FindField(kLifetimeField) : std::nullopt),
      end_(static_cast<int64_t>(std::min<Nanoseconds>(end, INT64_MAX))),
      start_(static_cast<int64_t>(std::min<Nanoseconds>(start, INT64_MAX))) {
  const auto* definition = std::ranges::find(kWeights, name_, &Definition::name);
  if (definition == kWeights.end() || (!field_ && name_ != kCountField)) {
    std::vector<std::string_view> usable;
    for (const auto& [other, unit] : kWeights) {
      if (other == kCountField || FieldOfWeight(kind, other)) usable.push_back(other);
    }
    if (definition == kWeights.end()) {
      throw UsageError(fmt::format("'{}' is not a weight; {} events have: {}", name_, kind.name,
                                   fmt::join(usable, ", ")));
    }
    Fail(
        "{} events have no weight '{}'; they have: {}. --event chooses other events, and `cairn "
        "info` lists them",
        kind.name, name_, fmt::join(usable, ", "));
  }
  unit_ = name_ == kCountField && kind.name == kProfileEvent ? "samples" : definition->unit;
  divisor_ = unit_ == kMicroseconds ? kMicrosecond : 1;
}

Columns Weight::columns() const {
  Columns columns = Columns().AddField(field_).AddField(released_).AddField(lifetime_);
  return lifetime_ || can_be_negative() ? columns.Add(kTimeColumn) : columns;
}

int Weight::SignOfHeld(const EventBlock& block, size_t row) const {
  const int64_t released = block.values[released_.value()][row];
  const auto time = static_cast<int64_t>(block.times[row]);
  if (lifetime_) {
    // What was never released has still gone with its process.
    const bool lasts = released == kNeverReleased ? block.values[*lifetime_][row] >= start_ - time
                                                  : released > start_;
    return time <= start_ && lasts ? 1 : 0;
  }
  const bool was_held = time < start_ && released >= start_;
  return (released >= end_ ? 1 : 0) - (was_held ? 1 : 0);
}

std::string Weight::Text(uint64_t sum) const {
  if (divisor_ != 1) return MillisecondsNumber(static_cast<int64_t>(sum));
  return SignedWithCommas(static_cast<int64_t>(sum));
}

}  // namespace cairn
