#pragma once

#include "machine/binaries/code_at_sample.h"
#include "machine/process_code.h"
#include "runtimes/hotspot/jvm.h"
#include "runtimes/labels/find_labels.h"
#include "runtimes/runtime_stack.h"
#include "unwind/excerpts/excerpt_tables.h"
#include "unwind/fast/fast_tables.h"
#include "unwind/walk/full_walker.h"

namespace cairn {

// The tables that a fast walker used.
struct Generation {
  FastTables* tables = nullptr;  // Null if no fast walker was at work.
  uint32_t number = 0;
  // The tables hold only mappings from before this.
  Nanoseconds start = kEndOfTime;
  ExcerptTables* excerpts = nullptr;  // Null if the walker uses none.
};

// Registers and memory for the full walker.
struct HandOver {
  Registers registers;
  const Memory* memory = nullptr;
  Generation generation;  // Where to publish the rules that the fast walker lacked.
  CodeAtSample code;
  std::vector<ReplacedReturn> replaced_returns;
  ProcessRange own_stack;  // As in WalkOptions.
  // Packed, or zero. The copy may not reach that far, and the fast walker must learn it even so.
  uint64_t last_fast_frame = 0;
};

// What a frame's rule says about it.
struct FrameFacts {
  bool is_root = false;
  bool has_frame_record = false;  // The frame pointer leads to its caller.
  bool is_signal_frame = false;
  bool is_of_runtime = false;  // It is generated code that a runtime has described.
  bool runs_runtime_frames = false;
  // It is generated code, but these facts hold for any that its runtime puts at the address.
  bool is_lasting = false;
};

// The callees for which one call's check has the same result as for the one that has passed it.
struct PassedCallees {
  bool Has(const Binary& binary, ModuleAddress inside) const {
    return is_any || (binary.serial() == binary_serial && function.Contains(inside));
  }

  bool is_any = false;
  uint64_t binary_serial = 0;
  ModuleRange function;
};

// A frame, and where it is in its binary.
struct PlacedFrame {
  // As the fast walker leaves it, but without CAIRN_FRAME_FACTS. For the kernel, the plain address.
  uint64_t packed = 0;
  Binary* binary = nullptr;  // Null outside all executable memory.
  ModuleAddress address;
  std::optional<FrameFacts> facts;  // Absent until its rule has been looked up.
  bool needs_call_check = false;    // Of the call from the frame outside it.
};

// A user stack that needs the rules of its binaries: to be walked, or to have its new frames
// described and its new calls checked. One thread has it at a time.
struct StackJob {
  StackJob() = default;
  StackJob& operator=(StackJob&&) = default;
  virtual ~StackJob() = default;

  Nanoseconds time = 0;
  uint32_t pid = 0;
  std::shared_ptr<const CodeSnapshot> code;
  // If present, the walk sets the rest.
  std::optional<HandOver> hand_over;
  std::vector<PlacedFrame> frames;  // Outermost first.
  bool lacks_outer_frames = false;  // They are known already, and were left out.
  StackEnd end = StackEnd::kRoot;
  bool may_end_at_root = false;  // Then `end` holds only if the outermost frame is none.
  std::vector<FoundLabel> labels;
  std::shared_ptr<RuntimeStack> runtime;      // May be null. A walk sets its frame_starts.
  std::shared_ptr<hotspot::Sighting> java;    // May be null.
  std::shared_ptr<RuntimeStack> java_frames;  // What that has turned out to mean, or null.
  // For each frame that needs a check of its call and has passed it, in their order.
  std::vector<PassedCallees> passed;
};

inline uint64_t PackFrame(const WalkedFrame& frame) {
  return (frame.pc.value & CAIRN_FRAME_PC_MASK) | (frame.is_return ? 0 : CAIRN_FRAME_EXACT) |
         static_cast<uint64_t>(frame.source) << CAIRN_FRAME_SOURCE_SHIFT;
}

}  // namespace cairn
