#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>

#include "profile/builder.h"

namespace cairn {

enum class SwitchState : uint8_t { kBlocked, kPreempted, kExited };
enum class WakerKind : uint8_t { kUnknown, kThread, kTimer, kInterrupt };

// Empty for kUnknown.
std::string_view NameOf(WakerKind kind);

struct Waker {
  WakerKind kind = WakerKind::kUnknown;
  std::optional<ThreadId> thread;
  StackId stack = EmptyStack(StackEnd::kNotWalked);
};

// Joins a scheduler's events into those of profile/waits.h. Times count from the start of the
// recording, and each thread's come in order. Without wakes, all of a block counts as waiting.
class WaitJoiner {
 public:
  explicit WaitJoiner(ProfileBuilder& builder);

  KindId kind() const { return kind_; }

  void SwitchOut(ThreadId thread, Nanoseconds time, StackId stack, SwitchState state,
                 uint32_t cpu = kNoCpu);
  void Wake(ThreadId thread, Nanoseconds time, const Waker& waker);
  // For tracers that take the blocked stack when the thread returns, `stack` replaces it.
  void SwitchIn(ThreadId thread, Nanoseconds time, uint32_t cpu = kNoCpu,
                std::optional<StackId> stack = std::nullopt);
  // The thread goes on under another ID, as after an exec.
  void Rename(ThreadId from, ThreadId to);
  // Ends the waits that are open, and the runs of the threads that are on a CPU.
  void Finish(Nanoseconds end);

 private:
  struct Timeline {
    std::optional<SwitchState> off_cpu;  // Absent while it runs.
    Nanoseconds since = 0;
    Nanoseconds ran = 0;
    StackId stack = EmptyStack(StackEnd::kNotWalked);
    uint32_t cpu = kNoCpu;
    std::optional<Nanoseconds> woken;
    Waker waker;
  };

  void Emit(ThreadId thread, const Timeline& timeline, Nanoseconds end, bool open);

  ProfileBuilder& builder_;
  KindId kind_;
  std::array<StringId, 4> states_;
  std::array<StringId, 4> waker_kinds_{};
  absl::flat_hash_map<ThreadId, Timeline> timelines_;
};

}  // namespace cairn
