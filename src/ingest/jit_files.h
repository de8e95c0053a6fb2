#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "base/file_descriptor.h"
#include "ingest/records.h"

namespace cairn {

// The perf map and jitdump of a live process. They are held open, so that they can be read after
// the process, or its container, has gone.
class JitFiles {
 public:
  explicit JitFiles(uint32_t pid);

  // A runtime announces its jitdump by mapping it.
  static bool IsJitDump(std::string_view path);
  void AddJitDump(const MapRecord& record);

  // Looks for the perf map a last time, and lets go of the process's root.
  void Settle();
  // The size of the perf map now.
  uint64_t PerfMapBytes();
  std::string ReadPerfMap();
  const FileDescriptor& jit_dump() const { return jit_dump_; }
  // Why there is no perf map, and what to do about it.
  std::string Advice() const;

 private:
  void FindPerfMap();

  uint32_t pid_in_namespace_ = 0;
  uid_t owner_ = 0;
  Nanoseconds started_ = 0;  // In real time.
  FileDescriptor root_;
  FileDescriptor tmp_;
  FileDescriptor perf_map_;
  FileDescriptor jit_dump_;
  std::string refusal_;
};

}  // namespace cairn
