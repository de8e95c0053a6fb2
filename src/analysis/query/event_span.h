#pragma once

#include <vector>

#include "profile/events.h"

namespace cairn {

// Tells when an event ends: a wait, a call or a disk request lasts beyond its time.
class EventSpan {
 public:
  explicit EventSpan(const EventKind& kind);

  // The fields that add up to its length, in the order in which they pass.
  const std::vector<size_t>& lengths() const { return lengths_; }
  Nanoseconds EndOf(const EventBlock& block, size_t row) const;

 private:
  std::vector<size_t> lengths_;
};

// How long a call, a span or a disk request took. Waits have none.
std::optional<size_t> DurationFieldOf(const EventKind& kind);

}  // namespace cairn
