#pragma once

#include <absl/container/flat_hash_map.h>

#include "capture/sites/stretch.h"

namespace cairn {

// The probed calls of one process that have not returned. An exit belongs to the call that began
// with the same stack pointer and return address, on whichever thread. Times count from the start.
class OpenCalls {
 public:
  // Where a function's frame is.
  struct Place {
    uint32_t tid = 0;
    uint64_t goroutine = 0;
    uint64_t sp = 0;
    uint64_t return_address = 0;
  };
  // Its last two values are the result and spans::kSwitchedField.
  struct Call : Stretch {
    Place place;
    bool has_result = true;
    bool has_met_unwinding = false;
  };

  explicit OpenCalls(ProfileBuilder& builder) : builder_(builder) {}

  // With `may_repeat`, the entry may be a jump from inside a call that is under way.
  void Enter(Call call, bool may_repeat);
  void Return(KindId kind, const Place& place, int64_t result, Nanoseconds time);
  // Whether a call is under way there. Unless `sees_return`, it may now end unseen.
  bool Jump(KindId kind, const Place& place, bool sees_return, Nanoseconds time);
  void Unwind(const Place& place, Nanoseconds time);

  void EndThread(uint32_t tid, Nanoseconds time);
  void ForEach(absl::FunctionRef<void(const Stretch&)> visit) const;

 private:
  using Nest = std::vector<Call>;  // Outermost first.
  using AsideKey = std::tuple<KindId, uint64_t, uint64_t>;

  static uint64_t FlowOf(const Place& place) {
    return place.goroutine != 0 ? place.goroutine : place.tid;
  }
  static AsideKey KeyOf(KindId kind, const Place& place) {
    return {kind, place.goroutine, place.sp};
  }
  // Without the calls that the stack pointer has passed.
  Nest& NestAt(const Place& place);
  static Nest::iterator Find(Nest& nest, KindId kind, const Place& place);
  void Finish(Call call, const Place& place, int64_t result, Nanoseconds time, bool was_aside);

  ProfileBuilder& builder_;
  absl::flat_hash_map<uint64_t, Nest> nests_;  // By thread or goroutine.
  // Each of these was unwound, or is in a fiber that has given way to another.
  absl::flat_hash_map<AsideKey, Call> aside_;
  size_t count_ = 0;
};

}  // namespace cairn
