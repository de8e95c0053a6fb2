#include "ingest/mapping_gaps.h"

namespace cairn {

void MappingTrust::ReadIfNeeded(uint32_t pid, Nanoseconds gap_end, Processes& processes) {
  gap_end = std::max(gap_end, unseen_change_);
  if (known_from_ >= gap_end || (reading_ && reading_->start >= gap_end)) return;
  Read(pid, processes);
}

void MappingTrust::ReadNowAndThen(uint32_t pid, Nanoseconds time, Processes& processes) {
  constexpr Nanoseconds kShortestInterval = 100 * kMillisecond;
  constexpr uint64_t kIntervalOverCost = 200;
  if (reading_ || time < next_look_) return;
  const Nanoseconds cpu_before = Now(CLOCK_THREAD_CPUTIME_ID);
  Read(pid, processes);
  const Nanoseconds cost = Now(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
  next_look_ = Now() + std::max(kShortestInterval, cost * kIntervalOverCost);
}

void MappingTrust::Read(uint32_t pid, Processes& processes) {
  Reading reading{.start = Now(), .mappings = ReadMappings(pid, processes)};
  reading.end = Now();
  for (MapRecord& mapping : reading.mappings) mapping.time = reading.start;
  if (!reading.mappings.empty()) reading_ = std::move(reading);
}

// The list may already show a change that was made while it was read, so it is trusted only from
// its end. By then the event of that change has been replayed too.
std::optional<std::vector<MapRecord>> MappingTrust::TakeDue(Nanoseconds time) {
  if (!reading_ || time < reading_->start) return std::nullopt;
  known_from_ = reading_->start;
  trusted_from_ = reading_->end;
  std::vector<MapRecord> mappings = std::move(reading_->mappings);
  reading_.reset();
  return mappings;
}

}  // namespace cairn
