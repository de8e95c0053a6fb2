#pragma once

#include <optional>
#include <span>

#include "machine/process_code.h"
#include "machine/processes.h"

namespace cairn {

// Whether a line of a process's list of mappings is of what `known` maps.
bool IsSameFile(const MapRecord& listed, const BinaryMapping& known);

// `mremap` and `shmat` place code without an event, so a capture that has no hook on them must list
// the process's mappings. This says when, and what a list means for the samples before it.
class ChangeWatch {
 public:
  // Whether a list is needed before a sample of that time can be trusted.
  bool NeedsList(uint32_t pid, Nanoseconds time, const ProcessCode& code, Processes& processes);
  // Call these two around the making of each list that NeedsList asked for.
  void StartList(uint32_t pid, Processes& processes);
  void EndList();
  // The list is of a later moment than `known`. Returns where it has, in a binary's place, code
  // that can have come without an event.
  std::vector<ProcessRange> Compare(std::span<const MapRecord> listed, const CodeSnapshot& known);

 private:
  Nanoseconds listed_at_ = 0;
  Nanoseconds cpu_at_start_ = 0;
  Nanoseconds next_routine_list_ = 0;
  Nanoseconds paid_until_ = 0;  // Each list is paid for by a much longer time without one.
  std::optional<uint64_t> code_bytes_;
  Nanoseconds counted_at_ = 0;
  // Code can take the place of a binary that has been unloaded, and leave the count as it was.
  bool has_unloaded_binary_ = false;
};

}  // namespace cairn
