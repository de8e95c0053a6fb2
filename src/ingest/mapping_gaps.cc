#include "ingest/mapping_gaps.h"

namespace cairn {
namespace {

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

void MappingTrust::LookForChanges(uint32_t pid, Nanoseconds time, ProcessCode& code,
                                  Processes& processes, ComingMappings& coming) {
  if (!reading_ && watch_.NeedsList(pid, time, code, processes)) {
    watch_.StartList(pid, processes);
    Read(pid, processes);
    watch_.EndList();
  }
  if (!reading_ || std::exchange(reading_->compared_with, code.last_change()) == code.last_change())
    return;
  for (const ProcessRange range : watch_.Compare(reading_->mappings, *code.SnapshotAt(time))) {
    // Without an event, nothing says when the code got there.
    if (!coming.Await(pid, range, time, reading_->end))
      return NoteUnseenChange(time, StackEnd::kChangedCode);
  }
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
std::vector<MapRecord> MappingTrust::TakeUnseen(Nanoseconds time, ProcessCode& code) {
  if (!reading_ || time < reading_->end) return {};
  Reading reading = *std::exchange(reading_, std::nullopt);
  // A binary may have been both loaded and unloaded since the last sample.
  if (reading.compared_with != code.last_change())
    watch_.Compare(reading.mappings, *code.SnapshotAt(time));
  std::erase_if(reading.mappings, [&](const MapRecord& listed) {
    const BinaryMapping* known = code.Find(listed.range.start, time);
    return (known != nullptr && IsSameFile(listed, *known)) ||
           HasChangedSince(reading.start, listed.range, code, time);
  });
  for (MapRecord& mapping : reading.mappings) mapping.time = reading.end;
  return std::move(reading.mappings);
}

}  // namespace cairn
