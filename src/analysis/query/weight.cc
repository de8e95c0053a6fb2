#include "analysis/query/weight.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/query/event_span.h"
#include "base/error.h"
#include "profile/default_weight.h"

namespace cairn {
namespace {

struct Definition {
  std::string_view name;
  std::string_view unit;
};

constexpr std::string_view kMicroseconds = "us";
constexpr std::array<Definition, 9> kWeights = {{{"count", "events"},
                                                 {"cpu", kMicroseconds},
                                                 {"wall", kMicroseconds},
                                                 {"wait", kMicroseconds},
                                                 {"ready", kMicroseconds},
                                                 {"duration", kMicroseconds},
                                                 {"bytes", "bytes"},
                                                 {"outstanding", "bytes"},
                                                 {"period", "period"}}};

// Most weights are the field of their name.
std::optional<size_t> FieldOfWeight(const EventKind& kind, std::string_view name) {
  if (name == kOutstandingWeight) {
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

Weight::Weight(const EventKind& kind, std::string_view name, Nanoseconds end)
    : name_(name.empty() ? kCountField : name),
      field_(FieldOfWeight(kind, name_)),
      released_(name == kOutstandingWeight ? kind.FindField(kReleasedField) : std::nullopt),
      end_(static_cast<int64_t>(std::min<Nanoseconds>(end, INT64_MAX))) {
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

}  // namespace cairn
