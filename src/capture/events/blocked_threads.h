#pragma once

#include <absl/container/flat_hash_map.h>

#include "capture/probe.h"
#include "runtimes/reading/native_reader.h"

namespace cairn {

// Gives the stacks of threads that blocked before the recording began. The replay thread owns it.
class BlockedThreads {
 public:
  explicit BlockedThreads(Ingest& ingest) : ingest_(ingest) {}

  // If the kernel capture gets this probe, all of a thread's registers can be had. /proc has only
  // its sp and pc.
  Probe RegistersProbe();
  // Absent if the thread is not blocked now.
  std::optional<Departure> DepartureOf(TaskId task, bool walk);

 private:
  struct Listed {
    Registers registers;
    uint64_t thread_pointer = 0;
  };

  void ListRegisters();
  std::shared_ptr<RuntimeStack> ReadInterpreter(TaskId task, uint64_t futex, ProcessRange stack,
                                                const ProcessMemory& memory);

  Ingest& ingest_;
  std::optional<int> program_;
  absl::flat_hash_map<uint32_t, Listed> listed_;  // By thread.
  std::optional<NativeReader> native_reader_;
  uint64_t reader_ = ingest_.interpreters().NewReaders(1);
};

}  // namespace cairn
