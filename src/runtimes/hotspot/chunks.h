// Notes the frames that a resumed virtual thread still has in the Java heap. They lie in a list of
// chunks, laid out as on a stack. HotSpot does not publish those objects' fields, so this knows
// only their places with the default flags, and gives up unless the frames fill each chunk. This is
// freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/hotspot/reader.h"

// The host defines this. It adds `frame` to the section.
CAIRN_READER_INLINE void cairn_hotspot_keep(struct cairn_hotspot_walk* walk);

enum {
  CAIRN_HOTSPOT_CONTINUATION_SLOT = -48,  // From the barrier's frame pointer.
  CAIRN_HOTSPOT_CONTINUATION_TAIL = 32,
  CAIRN_HOTSPOT_CHUNK_WORDS = 12,
  CAIRN_HOTSPOT_CHUNK_PC = 16,
  CAIRN_HOTSPOT_CHUNK_SP = 24,
  CAIRN_HOTSPOT_CHUNK_BOTTOM = 28,
  CAIRN_HOTSPOT_CHUNK_PARENT = 40,
  CAIRN_HOTSPOT_CHUNK_STACK = 48,
  CAIRN_HOTSPOT_LOCALS_SLOT = -7,
};

// Zero for a null one.
CAIRN_READER_INLINE __u64 cairn_hotspot_object_at(struct cairn_hotspot_walk* walk, __u64 field) {
  const __u64 compressed = cairn_hotspot_read(walk, field, 4);
  return compressed
             ? cairn_hotspot_read(walk, walk->process.pointer_base, 8) +
                   (compressed << cairn_hotspot_read(walk, walk->process.pointer_shift, 4) % 8)
             : 0;
}

// In a chunk, a frame's links count words from where they are kept, or from its frame pointer.
CAIRN_READER_INLINE __u64 cairn_hotspot_follow(struct cairn_hotspot_walk* walk, __u64 from,
                                               __s64 slot) {
  return from + cairn_hotspot_read(walk, from + slot * 8, 8) * 8;
}

// `sp` lies just above the frame's pc, and `frame_start` past any locals of its callee. Returns
// zero if it makes no sense.
CAIRN_READER_FUNCTION int cairn_hotspot_leave_stored(struct cairn_hotspot_walk* walk) {
  if (!walk) return 0;
  struct cairn_hotspot_frame* frame = &walk->frame;
  const __u64 sp = walk->sp;
  if (cairn_hotspot_is_interpreter(walk, walk->pc)) {
    const __u64 fp = cairn_hotspot_follow(walk, sp - 16, 0);
    if (fp - sp >= walk->chunk_end - sp) return 0;
    frame->kind = CAIRN_HOTSPOT_INTERPRETED;
    frame->subject = cairn_hotspot_read(walk, fp + CAIRN_HOTSPOT_METHOD_SLOT * 8LL, 8);
    frame->position = cairn_hotspot_read(walk, fp + CAIRN_HOTSPOT_BYTECODE_SLOT * 8LL, 8);
    frame->detail = 0;
    const int is_last =
        cairn_hotspot_follow(walk, fp, CAIRN_HOTSPOT_LOCALS_SLOT) + 8 >= walk->chunk_end;
    walk->frame_start = cairn_hotspot_follow(walk, fp, CAIRN_HOTSPOT_CALLERS_SP_SLOT);
    walk->sp = is_last ? walk->chunk_end : fp + 16;
  } else {
    if (!cairn_hotspot_find_blob(walk, walk->pc - 1) || !cairn_hotspot_is_nmethod(walk)) return 0;
    frame->kind = CAIRN_HOTSPOT_COMPILED;
    frame->subject = walk->blob;
    frame->position = walk->pc;
    frame->detail = cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(nmethod_id));
    if (cairn_hotspot_is_deoptimiser(walk)) {
      const __s32 slot = cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(nmethod_original_pc));
      frame->position = cairn_hotspot_read(walk, walk->frame_start + slot, 8);
    }
    walk->sp = walk->frame_start +=
        8ULL * (__u32)cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(blob_frame_words));
  }
  walk->pc = cairn_hotspot_read(walk, walk->sp - 8, 8);
  cairn_hotspot_keep(walk);
  return walk->sp > sp && walk->sp <= walk->chunk_end + 16;
}

// `chunk` is the next to be opened. It is zero only once all frames have been noted.
static long cairn_hotspot_visit_stored(__u32 round, struct cairn_hotspot_walk** state) {
  struct cairn_hotspot_walk* walk = *state;
  (void)round;
  if (walk->sp < walk->chunk_end) {
    if (cairn_hotspot_leave_stored(walk)) return 0;
    walk->chunk = 1;
    return 1;
  }
  const __u64 chunk = walk->chunk, stack = chunk + CAIRN_HOTSPOT_CHUNK_STACK;
  if (!chunk) return 1;
  const __u64 sp = cairn_hotspot_read(walk, chunk + CAIRN_HOTSPOT_CHUNK_SP, 4);
  const __u64 bottom = cairn_hotspot_read(walk, chunk + CAIRN_HOTSPOT_CHUNK_BOTTOM, 4);
  if (!sp || sp > bottom || bottom > cairn_hotspot_read(walk, chunk + CAIRN_HOTSPOT_CHUNK_WORDS, 4))
    return 1;
  walk->sp = walk->frame_start = stack + sp * 8;
  walk->chunk_end = stack + bottom * 8;
  walk->pc = cairn_hotspot_read(walk, chunk + CAIRN_HOTSPOT_CHUNK_PC, 8);
  walk->chunk = cairn_hotspot_object_at(walk, chunk + CAIRN_HOTSPOT_CHUNK_PARENT);
  return 0;
}

// For the barrier with this frame pointer.
CAIRN_READER_FUNCTION int cairn_hotspot_note_chunks(struct cairn_hotspot_walk* walk, __u64 fp) {
  if (!walk) return 0;
  const __u64 continuation = cairn_hotspot_read(walk, fp + CAIRN_HOTSPOT_CONTINUATION_SLOT, 8);
  walk->chunk = cairn_hotspot_object_at(walk, continuation + CAIRN_HOTSPOT_CONTINUATION_TAIL);
  if (!walk->chunk) return 0;
  walk->sp = walk->chunk_end = 0;
  walk->frame.shape = CAIRN_HOTSPOT_IN_HEAP;
  walk->frame.depth = 1;
  CAIRN_READER_LOOP(CAIRN_HOTSPOT_MOST_FRAMES, cairn_hotspot_visit_stored, walk);
  if (walk->chunk || walk->sp < walk->chunk_end) return 0;
  walk->frame.kind = CAIRN_HOTSPOT_BARRIER;
  walk->frame.subject = fp;
  cairn_hotspot_keep(walk);
  return 0;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
