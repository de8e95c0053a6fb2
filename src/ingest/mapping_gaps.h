#pragma once

#include <optional>
#include <vector>

#include "base/stack_end.h"
#include "ingest/change_watch.h"
#include "ingest/coming_mappings.h"
#include "machine/process_code.h"
#include "machine/processes.h"

namespace cairn {

// Some mapping events between these two times were lost. They could have been any process's.
struct GapRecord {
  Nanoseconds from = 0;
  Nanoseconds until = 0;
};

// Whether a process's mappings can be trusted. After a gap they cannot, until they have been read
// again. The replay lags, so that reading holds only from the moment at which it was made.
class MappingTrust {
 public:
  MappingTrust() = default;

  // At an exec, the process has no mappings that could be wrong.
  void NoteExec(Nanoseconds time) { *this = MappingTrust(time); }
  // The process has changed its mappings in a way that sent no event.
  void NoteUnseenChange(Nanoseconds time, StackEnd cause) {
    if (!Doubt(time, 0)) cause_ = cause;
    unseen_change_ = std::max(unseen_change_, time);
  }
  bool has_unseen_change() const { return unseen_change_ != 0; }
  MappingTrust ForChild() const {
    MappingTrust child = *this;
    child.reading_.reset();
    child.watch_ = {};
    return child;
  }

  // `gap_end` is that of the latest gap that has begun. Absent if the mappings can be trusted.
  std::optional<StackEnd> Doubt(Nanoseconds time, Nanoseconds gap_end) const {
    if (known_from_ >= std::max(gap_end, unseen_change_) && time >= trusted_from_)
      return std::nullopt;
    return unseen_change_ > gap_end ? cause_ : StackEnd::kLostMappings;
  }
  // Reads the mappings, unless a reading from after the gap is already at hand.
  void ReadIfNeeded(uint32_t pid, Nanoseconds gap_end, Processes& processes);
  // For where a change can go unseen: notes one that may have come before the sample of that time.
  void LookForChanges(uint32_t pid, Nanoseconds time, ProcessCode& code, Processes& processes,
                      ComingMappings& coming);
  // Once the replay has reached the reading, these must replace all of the process's mappings.
  std::optional<std::vector<MapRecord>> TakeDue(Nanoseconds time);
  // For mappings that are not in doubt: those of a reading that `code` has had no event for.
  std::vector<MapRecord> TakeUnseen(Nanoseconds time, ProcessCode& code);

 private:
  struct Reading {
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    std::vector<MapRecord> mappings;
    std::optional<Nanoseconds> compared_with;  // The process's last change by then.
  };

  explicit MappingTrust(Nanoseconds time) : known_from_(time) {}
  void Read(uint32_t pid, Processes& processes);

  Nanoseconds known_from_ = 0;  // Only a gap after this can have made the mappings wrong.
  Nanoseconds trusted_from_ = 0;
  Nanoseconds unseen_change_ = 0;
  StackEnd cause_ = StackEnd::kChangedCode;  // Of the first change that is still unread.
  ChangeWatch watch_;
  std::optional<Reading> reading_;
};

}  // namespace cairn
