#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "profile/events.h"

namespace cairn {

inline constexpr std::string_view kOutstandingWeight = "outstanding";

// How much each event of a kind counts. Times are summed in nanoseconds and shown in microseconds.
class Weight {
 public:
  // Throws an Error if the events have no such weight. An empty name means "count".
  // Outstanding bytes are those that were not released before `end`.
  Weight(const EventKind& kind, std::string_view name, Nanoseconds end = kEndOfTime);

  const std::string& name() const { return name_; }
  // "samples", "events", "us", "bytes" or "period".
  std::string_view unit() const { return unit_; }
  // Absent if each event weighs one.
  std::optional<size_t> field() const { return field_; }
  // What Of reads.
  Columns columns() const { return Columns().AddField(field_).AddField(released_); }

  uint64_t Of(const EventBlock& block, size_t row) const {
    if (released_ && block.values[*released_][row] < end_) return 0;
    return field_ ? std::max<int64_t>(block.values[*field_][row], 0) : 1;
  }
  // Whether all rows of the block are sure to weigh the same.
  bool IsUniformIn(const EventBlock& block) const {
    return !released_ && (!field_ || block.values[*field_].is_uniform());
  }
  uint64_t divisor() const { return divisor_; }
  // A sum of Of(), in the unit.
  uint64_t Shown(uint64_t sum) const { return (sum + divisor_ / 2) / divisor_; }

 private:
  std::string name_;
  std::string_view unit_;
  std::optional<size_t> field_;
  std::optional<size_t> released_;
  int64_t end_;
  uint64_t divisor_ = 1;
};

// The field that says how much CPU time each event stands for, if there is one.
std::optional<size_t> CpuFieldOf(const EventKind& kind);

}  // namespace cairn
