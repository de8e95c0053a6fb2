#pragma once

#include <string>
#include <string_view>

#include "profile/profile.h"

namespace cairn {

inline constexpr std::string_view kOutstandingWeight = "outstanding";

// How much each event of a table counts. Times are summed in nanoseconds and shown in microseconds.
class Weight {
 public:
  // Throws an Error if the events have no such weight. An empty name means "count".
  // Outstanding bytes are those that were not released before `end`.
  Weight(const EventTable& table, std::string_view name, Nanoseconds end = kEndOfTime);

  const std::string& name() const { return name_; }
  // "samples", "events", "us", "bytes" or "period".
  std::string_view unit() const { return unit_; }

  uint64_t Of(size_t row) const {
    if (released_ != nullptr && (*released_)[row] < end_) return 0;
    return column_ == nullptr ? 1 : std::max<int64_t>((*column_)[row], 0);
  }
  uint64_t divisor() const { return divisor_; }
  // A sum of Of(), in the unit.
  uint64_t Shown(uint64_t sum) const { return (sum + divisor_ / 2) / divisor_; }

 private:
  std::string name_;
  std::string_view unit_;
  const Column<int64_t>* column_ = nullptr;
  const Column<int64_t>* released_ = nullptr;
  int64_t end_;
  uint64_t divisor_ = 1;
};

// Null unless the events say how much CPU time each stands for.
const Column<int64_t>* CpuTimeOf(const EventTable& table);

}  // namespace cairn
