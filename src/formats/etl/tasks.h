#pragma once

#include "formats/etl/history.h"
#include "formats/etl/record.h"
#include "profile/builder.h"

namespace cairn::etl {

// The processes and threads of a trace. All records are learnt before any question is asked, since
// some traces describe their tasks only at the end.
class Tasks {
 public:
  struct ProcessEntry {
    std::string name;
    std::optional<uint32_t> parent;
    std::vector<std::string> command_line;
    std::optional<ProcessId> id;
  };

  explicit Tasks(ProfileBuilder& builder) : builder_(builder) {}

  // False if the record is not about tasks.
  bool Learn(const Record& record);

  ProcessEntry& ProcessAt(uint32_t pid, uint64_t ticks) { return processes_.FindOrAdd(pid, ticks); }
  // `pid` is what the record says, if anything; it serves for a thread that no record described.
  ThreadId ThreadAt(uint32_t tid, uint64_t ticks, uint32_t pid = kNoTask);
  ProcessId ProcessOf(ThreadId thread) const { return *process_of_[thread]->id; }
  const ProcessEntry* EntryOf(ThreadId thread) const { return process_of_[thread]; }

 private:
  struct ThreadEntry {
    uint32_t pid = kNoTask;
    std::string name;
    std::optional<ThreadId> id;
  };

  void LearnProcess(const Record& record);
  void LearnThread(const Record& record);

  ProfileBuilder& builder_;
  History<ProcessEntry> processes_;
  History<ThreadEntry> threads_;
  std::vector<ProcessEntry*> process_of_;  // By ThreadId.
};

}  // namespace cairn::etl
