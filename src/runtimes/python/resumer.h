// Finds the frame that resumes a generator in 3.12, for reader.h. This is freestanding C.
//
// Compilers reorder that version's stores, so a generator is the current frame for a moment before
// it is linked to its caller, and for a moment after it has been unlinked. The caller is then the
// inner one of two: the last frame on the thread's stack of frames, and the last running generator.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/python/objects.h"

enum cairn_python_owner {
  CAIRN_PYTHON_OF_THREAD = 0,
  CAIRN_PYTHON_OF_GENERATOR = 1,
  CAIRN_PYTHON_OF_LOOP = 3,
  CAIRN_PYTHON_LAST_OWNER = 4,
};

CAIRN_READER_INLINE __u64 cairn_python_owner_of(struct cairn_reading* walk, __u64 frame) {
  return cairn_reading_fixed(walk, frame + CAIRN_PYTHON_OFFSET(frame_owner), 1);
}

static long cairn_python_pass_stacked(__u32 round, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  (void)round;
  if (walk->cursor >= walk->python.popped_start) return 1;
  walk->found = walk->cursor;
  const __u64 code = cairn_reading_word(walk, walk->cursor + CAIRN_PYTHON_OFFSET(frame_code));
  walk->cursor += 8 * cairn_reading_part(walk, code + CAIRN_PYTHON_312_CODE_FRAME_WORDS, 4);
  return walk->has_failed != 0;
}

static long cairn_python_pass_unstacked(__u32 round, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  (void)round;
  if (!walk->cursor || cairn_python_owner_of(walk, walk->cursor) == CAIRN_PYTHON_OF_THREAD)
    return 1;
  walk->cursor = cairn_reading_word(walk, walk->cursor + CAIRN_PYTHON_OFFSET(frame_previous));
  return 0;
}

// It fails if the caller cannot be told. Zero if there is none.
CAIRN_READER_FUNCTION __u64 cairn_python_find_resumer(struct cairn_reading* walk, __u64 frame) {
  enum { MOST_FRAMES = 1024 };
  if (!walk) return 0;
  // The first chunk of the stack leaves its first word unused.
  const __u64 chunk =
      cairn_reading_word(walk, walk->thread + CAIRN_PYTHON_OFFSET(thread_frames_top) - 8);
  walk->cursor = walk->found = 0;
  if (chunk)
    walk->cursor =
        chunk + CAIRN_PYTHON_312_CHUNK_FRAMES + (cairn_reading_word(walk, chunk) ? 0 : 8);
  CAIRN_READER_LOOP(MOST_FRAMES, cairn_python_pass_stacked, walk);
  if (walk->cursor != walk->python.popped_start) walk->has_failed = 1;

  const __u64 to_frame =
      CAIRN_PYTHON_OFFSET(generator_frame) - CAIRN_PYTHON_312_GENERATOR_EXCEPTIONS;
  __u64 item = cairn_reading_word(walk, walk->thread + CAIRN_PYTHON_312_THREAD_EXCEPTIONS);
  if (item + to_frame == frame)
    item = cairn_reading_word(walk, item + CAIRN_PYTHON_312_EXCEPTIONS_PREVIOUS);
  // The last item is the thread's own.
  if (!cairn_reading_word(walk, item + CAIRN_PYTHON_312_EXCEPTIONS_PREVIOUS)) return walk->found;
  const __u64 generator = walk->cursor = item + to_frame;
  if (cairn_python_owner_of(walk, generator) != CAIRN_PYTHON_OF_GENERATOR) walk->has_failed = 1;
  CAIRN_READER_LOOP(MOST_FRAMES, cairn_python_pass_unstacked, walk);
  return walk->cursor == walk->found ? generator : walk->found;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
