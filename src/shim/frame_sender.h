#pragma once

#include "shim/lane_writer.h"
#include "shim/walker.h"

namespace cairn::heap {

// This process's interpreter, as the recorder last told of it. Null if there is none. It never
// changes, and lasts.
inline std::atomic<const InterpreterOffer*> g_interpreter;
inline std::atomic<uint32_t> g_interpreter_generation;
inline std::atomic<bool> g_always_waits;  // As in the offer.

// Takes what the recorder has answered to a hand-over of this generation.
void AcceptInterpreter(const InterpreterOffer& offer, uint32_t generation);
// False if other code may have taken its place since.
inline bool IsInterpreterCurrent(uint32_t generation) {
  return g_interpreter_generation == generation;
}

struct NativeStack {
  Walker* walker;
  uint64_t sp;
  bool was_walked;
};

// Keeps the recorder told of the interpreter's frames in one thread. Most allocations have the
// frames of the last one, so it notes all that a reading has looked at, and reads again only if
// some of that has changed. It starts as zeros, and takes memory only once the thread runs the
// interpreter.
class FrameSender {
 public:
  // For a new thread, of which the recorder knows nothing.
  void Start(bool has_name) {
    has_name_ = has_name;
    has_sent_ = false;
    next_naming_ = 0;
    Forget();
  }
  // After a call to Send that never returned.
  void Forget();

  // The thread must be inside the interpreter's binary, which thus is sure to be loaded and ready.
  // `changes` counts the thread's changes to the heap.
  void Send(const InterpreterOffer& offer, const NativeStack& native, uint64_t changes,
            LaneWriter& lane);
  void SendNone(LaneWriter& lane) {
    if (has_sent_) SendSection(nullptr, 0, lane);
  }

  struct Reader;

 private:
  void Read(const InterpreterOffer& offer, const NativeStack& native, uint64_t thread,
            uint64_t changes, LaneWriter& lane);
  void SendSection(const __u64* words, uint32_t count, LaneWriter& lane);

  Reader* reader_;
  const InterpreterOffer* read_for_;  // Null unless the last reading may be repeated.
  uint64_t thread_;
  uint64_t next_naming_;
  bool has_name_;
  bool has_sent_;
};

}  // namespace cairn::heap
