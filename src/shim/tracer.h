#pragma once

#include "shim/frame_sender.h"
#include "shim/lane_writer.h"
#include "shim/walker.h"

namespace cairn::heap {

// Sends one thread's changes, with their stacks. It starts as zeros, and belongs to a lane: the
// next thread of this process to claim that lane inherits it, so that a thread's exit needs no
// hook.
class Tracer {
 public:
  // For the calling thread, whose own stack ends at `stack_top`. Null if there is no room.
  static Tracer* Open(uint64_t stack_top, bool is_initial);

  void Send(const Change& change, const Origin& origin);
  // The pool of the next change.
  void SendPoolName(const char* name);
  // How many allocations it stands for, if not one.
  void SendCount(uint64_t count) {
    *lane_.Reserve(0) = {.type = RecordType::kCount, .bytes = count};
  }
  // After a call to Send that never returned.
  void Recover() {
    walker_.Forget();
    frame_sender_.Forget();
  }

 private:
  static constexpr uint32_t kRememberedFailures = 256;

  void Finish(Record* record, RecordType type, const Change& change, uint32_t words);
  void SendCommandLine();
  void SendThread(const ThreadInfo& info);
  void WalkAndSend(const Change& change, const Origin& origin, uint32_t generation);
  void SendWalked(const Change& change, RecordType type, uint16_t slot);
  void HandOver(const Change& change, const Origin& origin, uint32_t generation);
  void FollowInterpreter(const Origin& origin, uint32_t generation);
  void SendInterpreterFrames(bool is_inside, const NativeStack& native = {});
  void SendFrameStarts();
  bool SendStack(uint64_t sp);
  void SendBytes(uint64_t start, uint64_t end);

  uint64_t sent_;
  uint64_t failures_[kRememberedFailures];
  uint8_t waits_[kRememberedFailures];  // How often the thread has waited at each.
  LaneWriter lane_;
  const InterpreterOffer*
      interpreter_;             // Null if there is none. The next three are about its code.
  uint32_t interpreter_depth_;  // Of the last walk's outermost frame there, from the root; or its
                                // length.
  bool is_copy_in_interpreter_;
  bool is_slot_in_interpreter_[kStackSlots + 1];
  FrameSender frame_sender_;
  Walker walker_;
};

}  // namespace cairn::heap
