#pragma once

#include <absl/container/flat_hash_map.h>

#include "capture/probe.h"

namespace cairn {

// Gives the stacks of threads that blocked before the recording began. The replay thread owns it.
class BlockedThreads {
 public:
  explicit BlockedThreads(Ingest& ingest) : ingest_(ingest) {}

  // If the kernel capture gets this probe, all of a thread's registers can be had. /proc has only
  // its sp and pc.
  Probe RegistersProbe();
  // Absent if the thread is not blocked now.
  std::optional<StackKey> StackOf(TaskId task, bool walk);

 private:
  void ListRegisters();

  Ingest& ingest_;
  std::optional<int> program_;
  absl::flat_hash_map<uint32_t, Registers> registers_;
};

}  // namespace cairn
