#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "profile/events.h"

namespace cairn {

inline constexpr std::string_view kOutstandingWeight = "outstanding";
inline constexpr std::string_view kPeakWeight = "peak";
inline constexpr std::string_view kGrowthWeight = "growth";

// Whether the weight is of memory that is held, which may have been allocated before the range.
inline bool IsOfHeldMemory(std::string_view weight) {
  return weight == kOutstandingWeight || weight == kPeakWeight || weight == kGrowthWeight;
}

// How much each event of a kind counts. Times are summed in nanoseconds and shown in microseconds.
class Weight {
 public:
  // Throws an Error if the events have no such weight. An empty name means "count".
  // Outstanding bytes are those that were not released before `end`, and growth is what they have
  // gained since `start`. For the peak, `start` is its time.
  Weight(const EventKind& kind, std::string_view name, Nanoseconds end = kEndOfTime,
         Nanoseconds start = 0);

  const std::string& name() const { return name_; }
  // "samples", "events", "us", "bytes" or "period".
  std::string_view unit() const { return unit_; }
  // Absent if each event weighs one.
  std::optional<size_t> field() const { return field_; }
  // What Of reads.
  Columns columns() const;

  // A negative weight, and a sum of weights, is in two's complement.
  bool can_be_negative() const { return name_ == kGrowthWeight; }
  uint64_t Of(const EventBlock& block, size_t row) const {
    const uint64_t amount = field_ ? std::max<int64_t>(block.values[*field_][row], 0) : 1;
    return released_ ? amount * SignOfHeld(block, row) : amount;
  }
  // Whether all rows of the block are sure to weigh the same.
  bool IsUniformIn(const EventBlock& block) const {
    return !released_ && (!field_ || block.values[*field_].is_uniform());
  }
  uint64_t divisor() const { return divisor_; }
  // A sum of Of(), in the unit.
  int64_t Shown(uint64_t sum) const {
    return static_cast<int64_t>((sum + divisor_ / 2) / divisor_);
  }
  // For people, who get all times in milliseconds: "1,234" or "12.345"; its unit; and both.
  std::string Text(uint64_t sum) const;
  std::string_view text_unit() const { return divisor_ == 1 ? unit_ : "ms"; }
  std::string Labelled(uint64_t sum) const { return Text(sum) + " " + std::string(text_unit()); }

 private:
  int SignOfHeld(const EventBlock& block, size_t row) const;

  std::string name_;
  std::string_view unit_;
  std::optional<size_t> field_;
  std::optional<size_t> released_;
  std::optional<size_t> lifetime_;  // For the peak.
  int64_t end_;
  int64_t start_;
  uint64_t divisor_ = 1;
};

// The field that says how much CPU time each event stands for, if there is one.
std::optional<size_t> CpuFieldOf(const EventKind& kind);

}  // namespace cairn
