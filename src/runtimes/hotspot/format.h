// What the reader of HotSpot's frames is told, and what it writes. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include "unwind/fast/fast_format.h"

enum {
  CAIRN_HOTSPOT_HEAPS = 4,
  CAIRN_HOTSPOT_HEADER_BYTES = 512,
  CAIRN_HOTSPOT_MOST_FRAMES = 4 << 10,
};

// The offsets of fields. HotSpot calls a piece of generated code a blob, and one that holds a
// compiled method an nmethod. Each lies after the header of a block in one of its code heaps.
struct cairn_hotspot_layout {
  __u16 array_length, array_items;
  __u16 heap_start, heap_end, heap_map, heap_segment_bits;
  __u16 queue_start;
  __u16 block_bytes, block_is_used;
  __u16 blob_name, blob_bytes, blob_header_bytes, blob_frame_words, blob_frame_ready, blob_code;
  __u16 nmethod_bytes, nmethod_id, nmethod_tier, nmethod_entry, nmethod_original_pc;
  __u16 nmethod_deoptimisers[2];
  __u16 has_short_places;  // From 23, places in a blob are offsets instead of addresses.
};

struct cairn_hotspot_process {
  // The addresses of variables.
  __u64 heaps, interpreter, call_stub_return;
  __u64 unloadings;                   // It changes before the memory of any class is freed.
  __u64 redefinitions;                // Of classes. Zero if it was not found.
  __u64 has_agent;                    // One that may redefine classes.
  __u64 pauses;                       // Zero if the JVM does not count its safepoints.
  __u64 pointer_base, pointer_shift;  // Of compressed pointers to objects.
  __u32 serial;  // Tells it from the other programs that have run under the same ID.
  struct cairn_hotspot_layout layout;
};

enum cairn_hotspot_kind {
  CAIRN_HOTSPOT_NOTHING,
  CAIRN_HOTSPOT_INTERPRETED,
  CAIRN_HOTSPOT_BETWEEN_METHODS,  // The interpreter, while it has no whole frame.
  CAIRN_HOTSPOT_COMPILED,
  CAIRN_HOTSPOT_ADAPTER,
  CAIRN_HOTSPOT_STUB,
  // The stub that fetches more of a virtual thread's frames. Its subject is its frame pointer.
  CAIRN_HOTSPOT_BARRIER,
};

// How much of its frame a piece of code had, and so how the walk left it.
enum cairn_hotspot_shape {
  CAIRN_HOTSPOT_UNKNOWN,  // See cairn_hotspot_needs_machine_code.
  CAIRN_HOTSPOT_BARE,     // Only the return address.
  CAIRN_HOTSPOT_PUSHED,   // That and the frame pointer.
  CAIRN_HOTSPOT_UNSAVED,  // All of it, but the frame pointer is not yet saved there.
  CAIRN_HOTSPOT_FULL,
  CAIRN_HOTSPOT_LINKED,   // The frame pointer leads to it.
  CAIRN_HOTSPOT_PASSING,  // None: it is passing a call on, or a return.
  CAIRN_HOTSPOT_IN_HEAP,  // It is a virtual thread's, and is not on the stack.
};

struct cairn_hotspot_frame {
  __u64 subject;   // The Method of an interpreted frame. Otherwise the blob.
  __u64 position;  // Its saved pointer to a bytecode. Otherwise the pc, from before deoptimisation.
  // The low half of the register that may have a newer pointer to a bytecode. Otherwise an
  // nmethod's number, which is never used again.
  __u32 detail;
  __u16 depth;  // Of the native frame, from the innermost.
  __u8 kind;
  __u8 shape;
};

// Whether a frame of unknown shape is walked by its machine code, instead of ending the walk. A
// compiled method pushes registers here and there, as while it searches a class's interfaces.
static inline int cairn_hotspot_needs_machine_code(const struct cairn_hotspot_frame* frame) {
  return frame->shape == CAIRN_HOTSPOT_UNKNOWN &&
         (frame->kind == CAIRN_HOTSPOT_STUB ||
          (frame->kind == CAIRN_HOTSPOT_COMPILED && frame->depth == 0));
}

// A method's memory is freed only after one of these has changed. That of a class that an agent has
// redefined goes in a safepoint, so those are counted from the first redefinition. Where that
// cannot be seen, they are from when there is an agent.
struct cairn_hotspot_counts {
  __u32 unloadings;
  __u32 pauses;  // One if they are needed, but the JVM does not count them.
};

// A section is this, and then a cairn_hotspot_frame for each frame in a code heap, innermost first.
// That of a hand-over instead has one for each nmethod that a word of the stack points into.
// In both, frames in the heap may follow, and then their barrier again if none is missing.
struct cairn_hotspot_section {
  __u64 serial;
  struct cairn_hotspot_counts counts;
};

// It starts as zeros, and is used by one walk at a time.
struct cairn_hotspot_walk {
  // The host sets this, and clears `call_stub_return` if it is another process.
  struct cairn_hotspot_process process;
  __u64 host;  // For the host's own use.
  // These are read from the process once it has generated its interpreter.
  __u64 call_stub_return;
  __u64 interpreter, interpreter_bytes;
  __u64 segment_bits;
  struct {
    __u64 start, bytes, map;
  } heaps[CAIRN_HOTSPOT_HEAPS];

  // The host sets these before each step. An unknown register is zero.
  __u64 pc, sp, fp, rax, rbx, r13;
  __u32 is_exact;
  __u32 has_java_callee;

  // The results.
  struct cairn_hotspot_frame frame;
  struct cairn_fast_rule rule;

  __u64 chunk, chunk_end, frame_start;  // For chunks.h.
  __u64 blob;
  __u64 map, segment;
  __u8 header[CAIRN_HOTSPOT_HEADER_BYTES + 8];  // Of the blob's block, and then its own.
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
