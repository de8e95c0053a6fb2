#pragma once

#include "analysis/stacks/call_paths.h"
#include "analysis/waiting/switch_rows.h"

// What a stack at which a thread left its CPU says of the wait.
namespace cairn {

// Without the kernel's frames at its end, unless it has no others.
PathId InProgram(const CallPaths& paths, PathId path);
// Up to the function that asked for the wait: the caller of the library that made the system call,
// and of the language's own wrappers. Under a runtime, it is one of that's frames.
PathId UpToAsker(const CallPaths& paths, PathId path);
// Without the last frames if they only wait for any event, which all of a server's waits may do.
PathId WithoutEventLoop(const CallPaths& paths, PathId path);

enum class WaitKind : uint8_t {
  kLock,
  kOther,  // For a disk, for example.
  kIdle,   // For work, for input, for a child or for the clock.
};

std::string_view NameOf(WaitKind kind);
// It goes by the words in the names of the functions and of the lock, so it can be wrong. Only the
// order and the wording of reports depend on it.
WaitKind KindOfWait(const CallPaths& paths, PathId path, std::string_view lock, bool has_holder);

// The same, worked out once for each path and lock.
class WaitKinds {
 public:
  explicit WaitKinds(CallPaths& paths) : paths_(paths) {}

  WaitKind Of(const SwitchRow& row);

 private:
  CallPaths& paths_;
  absl::flat_hash_map<std::tuple<PathId, std::string_view, bool>, WaitKind> known_;
};

// "the disk", "the network", or else nothing.
std::string_view DeviceIn(const CallPaths& paths, PathId waker);

}  // namespace cairn
