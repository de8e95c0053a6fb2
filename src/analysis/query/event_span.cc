#include "analysis/query/event_span.h"

#include <algorithm>

#include "profile/spans.h"
#include "profile/waits.h"

namespace cairn {

std::optional<size_t> DurationFieldOf(const EventKind& kind) {
  const std::optional<size_t> duration =
      kind.FindField(spans::kDurationField, FieldType::kDuration);
  return duration ? duration : kind.FindField("latency", FieldType::kDuration);
}

EventSpan::EventSpan(const EventKind& kind) {
  // These have the time at which they ended.
  if (kind.name == waits::kSampledEvent || kind.name == "SyscallExit" ||
      kind.name.starts_with("syscalls:sys_exit_")) {
    return;
  }
  for (const std::string_view name : {waits::kWaitField, waits::kReadyField}) {
    if (const auto field = kind.FindField(name, FieldType::kDuration)) lengths_.push_back(*field);
  }
  if (const std::optional<size_t> field = DurationFieldOf(kind)) lengths_.push_back(*field);
}

Nanoseconds EventSpan::EndOf(const EventBlock& block, size_t row) const {
  Nanoseconds end = block.times[row];
  for (const size_t field : lengths_) end += std::max<int64_t>(block.values[field][row], 0);
  return end;
}

}  // namespace cairn
