#include "ingest/mapping_gaps.h"

namespace cairn {
namespace {

// In a container or on an overlay, /proc can give another path or inode than the event did.
bool IsSameFile(const MapRecord& listed, const BinaryMapping& known) {
  return known.inode == listed.inode ||
         known.module->identity().FileName() == listed.Identity().FileName();
}

bool HasChangedSince(Nanoseconds since, ProcessRange range, const ProcessCode& code,
                     Nanoseconds now) {
  if (code.last_change() < since) return false;
  for (ProcessAddress page = range.start; page < range.end; page = page + kPageBytes) {
    const BinaryMapping* known = code.Find(page, now);
    if (known != nullptr && known->since >= since) return true;
  }
  return false;
}

}  // namespace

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

// While the list was read, the events are the better witness: they have exact times.
std::vector<MapRecord> MappingTrust::TakeUnseen(Nanoseconds time, const ProcessCode& code) {
  if (!reading_ || time < reading_->end) return {};
  Reading reading = *std::exchange(reading_, std::nullopt);
  std::erase_if(reading.mappings, [&](const MapRecord& listed) {
    const BinaryMapping* known = code.Find(listed.range.start, time);
    return (known != nullptr && IsSameFile(listed, *known)) ||
           HasChangedSince(reading.start, listed.range, code, time);
  });
  for (MapRecord& mapping : reading.mappings) mapping.time = reading.end;
  return std::move(reading.mappings);
}

}  // namespace cairn
