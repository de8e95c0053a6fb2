#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <array>
#include <deque>
#include <optional>
#include <utility>

#include "ingest/runtimes/lock_holders.h"
#include "ingest/segments/keys.h"

namespace cairn {

enum class SwitchState : uint8_t { kBlocked, kPreempted, kExited };
enum class WakerKind : uint8_t { kUnknown, kThread, kTimer, kInterrupt, kGilHolder };

// Empty for kUnknown.
std::string_view NameOf(WakerKind kind);

struct Waker {
  WakerKind kind = WakerKind::kUnknown;
  std::optional<ThreadKey> thread;
  StackKey stack;
};

// Joins a scheduler's events into those of profile/waits.h. Times count from the start of the
// recording, and each thread's come in order. Without wakes, all of a block counts as waiting.
// The builder's thread owns it.
class WaitJoiner {
 public:
  explicit WaitJoiner(ProfileBuilder& builder, bool with_locks = false);

  KindId kind() const { return kind_; }

  // With a holder, it waits for the GIL. Unless a thread ends that wait, the holder is its waker.
  void SwitchOut(const ThreadKey& thread, Nanoseconds time, Departure departure, SwitchState state,
                 uint32_t cpu = kNoCpu);
  void Wake(const ThreadKey& thread, Nanoseconds time, const Waker& waker);
  // For tracers that take the blocked stack when the thread returns, `stack` replaces it.
  void SwitchIn(const ThreadKey& thread, Nanoseconds time, uint32_t cpu = kNoCpu,
                std::optional<StackKey> stack = std::nullopt);
  // The thread goes on under another ID, as after an exec.
  void Rename(const ThreadKey& from, const ThreadKey& to);
  // While it is paused, nothing of the thread is added.
  void SetPaused(const ThreadKey& thread, Nanoseconds time, bool is_paused);
  // Ends the waits that are open, and the runs of the threads that are on a CPU.
  void Finish(Nanoseconds end);
  // How often, since the last call, a thread left a CPU that it was not seen to get.
  uint64_t TakeLostSwitchIns() { return std::exchange(lost_switch_ins_, 0); }

 private:
  struct Timeline {
    ThreadKey thread;
    std::optional<SwitchState> off_cpu;  // Absent while it runs.
    Nanoseconds since = 0;
    Nanoseconds ran = 0;
    StackKey stack;
    uint32_t cpu = kNoCpu;
    std::optional<Nanoseconds> woken;
    Waker waker;
    std::shared_ptr<const LockHolder> holder;
    std::shared_ptr<AwaitedLock> lock;
  };
  struct Deferred {
    Timeline timeline;
    Nanoseconds end = 0;
    bool open = false;
  };

  void EmitUpTo(const Timeline& timeline, Nanoseconds end);
  void Emit(const Timeline& timeline, Nanoseconds end, bool open);
  // Adds those whose holders are known by now, and those that ended before `given_up`.
  void AddDeferred(Nanoseconds given_up);
  void Add(const Timeline& timeline, Nanoseconds end, bool open);

  ProfileBuilder& builder_;
  KindId kind_;
  bool with_locks_;
  absl::flat_hash_set<uint64_t> paused_;  // By ThreadKey::serial.
  uint64_t lost_switch_ins_ = 0;
  std::array<TextKey, 4> states_;
  std::array<TextKey, 5> waker_kinds_;
  std::deque<Deferred> deferred_;
  absl::flat_hash_map<uint64_t, Timeline> timelines_;  // By ThreadKey::serial.
};

}  // namespace cairn
