// How the readers of interpreters get at memory. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/freestanding.h"
#include "runtimes/reading/walk_state.h"

// The host defines these two. On failure they set has_failed, and the first returns zero.
// The word at an address, of which only the bits in `mask` matter. It fails unless that is aligned.
// Without `may_change`, it follows from what else is read, for a host that looks for changes.
CAIRN_READER_INLINE __u64 cairn_reading_read(struct cairn_reading* walk, __u64 address, __u64 mask,
                                             int may_change);
CAIRN_READER_INLINE void cairn_reading_copy(struct cairn_reading* walk, void* to, __u64 bytes,
                                            __u64 address);

// The host defines this too: the stack pointer of a native frame, if `native_frames` is not zero.
CAIRN_READER_INLINE __u64 cairn_reading_frame_start(struct cairn_reading* walk, __u32 depth);

CAIRN_READER_INLINE __u64 cairn_reading_word(struct cairn_reading* walk, __u64 address) {
  return cairn_reading_read(walk, address, ~0ULL, 1);
}

CAIRN_READER_INLINE __u64 cairn_reading_bits(struct cairn_reading* walk, __u64 address, __u32 bytes,
                                             int may_change) {
  const __u64 shift = (address & 7) * 8;
  return cairn_reading_read(walk, address & ~7ULL, ~0ULL >> (64 - bytes * 8) << shift,
                            may_change) >>
         shift;
}

// For a field of fewer than eight bytes.
CAIRN_READER_INLINE __u64 cairn_reading_part(struct cairn_reading* walk, __u64 address,
                                             __u32 bytes) {
  return cairn_reading_bits(walk, address, bytes, 1);
}

CAIRN_READER_INLINE __u64 cairn_reading_fixed(struct cairn_reading* walk, __u64 address,
                                              __u32 bytes) {
  return cairn_reading_bits(walk, address, bytes, 0);
}

// Whether a chain has come back to a frame that was marked at some power of two.
CAIRN_READER_INLINE int cairn_reading_is_cycle(struct cairn_reading* walk, __u64 frame) {
  if (frame == walk->marked_frame) return 1;
  walk->visited++;
  if ((walk->visited & (walk->visited - 1)) == 0) walk->marked_frame = frame;
  return 0;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
