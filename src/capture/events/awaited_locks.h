#pragma once

#include <absl/container/flat_hash_map.h>

#include "capture/bpf/protocol.h"
#include "capture/events/tracer.h"

namespace cairn {

// Names the futexes and file locks on which threads block, and finds their holders. The replay
// thread owns it.
class AwaitedLocks {
 public:
  explicit AwaitedLocks(TraceContext& context) : context_(context) {}

  // Null unless the call waits for a lock. `path` is that of its descriptor, if it has one.
  std::shared_ptr<AwaitedLock> Of(TaskId task, Nanoseconds time, const cairn_blocked_call& call,
                                  const std::string& path);
  // The same, from /proc, for a thread that is blocked now.
  std::shared_ptr<AwaitedLock> OfBlocked(TaskId task);
  // Finds the holders of the file locks that have been awaited for a while.
  void Update();

 private:
  struct Variable {
    ModuleRange range;
    std::string name;
  };
  struct FileWait {
    uint32_t pid = 0;
    Nanoseconds since = 0;
    std::weak_ptr<AwaitedLock> lock;
  };

  std::string NameOfFutex(ProcessState& process, ProcessAddress address, Nanoseconds time,
                          bool is_shared);
  const std::vector<Variable>& VariablesOf(uint32_t pid, const BinaryMapping& mapping);
  std::optional<ThreadKey> HolderOfFutex(uint32_t pid, const cairn_blocked_call& call);
  std::optional<TaskId> OnlyThreadOf(uint32_t pid) const;
  uint32_t OwnIdOf(uint32_t tid);

  TraceContext& context_;
  // By the process's key, the time of its last new mapping, and the address.
  absl::flat_hash_map<std::tuple<uint64_t, Nanoseconds, uint64_t>, std::shared_ptr<TextKey>> names_;
  absl::flat_hash_map<uint64_t, std::vector<Variable>> variables_;  // By Binary::serial.
  absl::flat_hash_map<uint32_t, uint32_t> own_ids_;  // What a thread in a container calls itself.
  std::vector<FileWait> file_waits_;
  Nanoseconds next_look_ = 0;
};

}  // namespace cairn
