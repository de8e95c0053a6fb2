#pragma once

#include <absl/container/flat_hash_map.h>

#include "capture/events/call_events.h"

namespace cairn {

// Finds the paths of system calls without BPF, which could read them as the call was made.
class LatePaths {
 public:
  // It must see these calls, to know what each descriptor is.
  static constexpr std::string_view kCalls = "open openat openat2 creat close dup dup2 dup3";

  explicit LatePaths(TraceContext& context);

  // Where the kernel copies a call's string into its tracepoint, a probe for that.
  std::optional<Probe> StringProbe(const SystemCall& call);
  void Enter(const RawEvent& event, Call& call);
  void Exit(TaskId task, Call& call);

 private:
  std::string PathOfDescriptor(uint32_t pid, int64_t descriptor);
  std::string ReadString(const RawEvent& event, uint64_t address);

  TraceContext& context_;
  bool can_use_proc_;
  absl::flat_hash_map<uint32_t, absl::flat_hash_map<int64_t, std::string>>
      descriptors_;                                     // By process.
  absl::flat_hash_map<uint32_t, std::string> strings_;  // By thread.
};

}  // namespace cairn
