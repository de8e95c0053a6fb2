// Reads PHP's frames, which form a chain from executor_globals. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/functions.h"

// The offsets that are the same in all versions.
enum {
  CAIRN_PHP_FRAME_INSTRUCTION = 0,
  CAIRN_PHP_FRAME_FUNCTION = 24,
  CAIRN_PHP_FRAME_THIS = 32,
  CAIRN_PHP_FRAME_FLAGS = 40,
  CAIRN_PHP_FRAME_PREVIOUS = 48,
  CAIRN_PHP_FUNCTION_NAME = 8,
  CAIRN_PHP_FUNCTION_CLASS = 16,
  CAIRN_PHP_CLASS_NAME = 8,
  CAIRN_PHP_INSTRUCTION_LINE = 24,
  CAIRN_PHP_INSTRUCTION_BYTES = 32,
  CAIRN_PHP_STRING_LENGTH = 16,
  CAIRN_PHP_STRING_BYTES = 24,
  CAIRN_PHP_GENERATOR_FRAME = 56,
  CAIRN_PHP_GENERATOR_DELEGATE = 152,
  // These lie before a function's file, and the last before the variable of the current frame.
  CAIRN_PHP_INSTRUCTION_COUNT_BEFORE = 72,
  CAIRN_PHP_INSTRUCTIONS_BEFORE = 64,
  CAIRN_PHP_STACK_TOP_BEFORE = 32,
};

enum { CAIRN_PHP_INTERNAL = 1, CAIRN_PHP_USER = 2, CAIRN_PHP_EVAL = 4 };
enum { CAIRN_PHP_CALLED_FROM_C = 1 << 17, CAIRN_PHP_OF_GENERATOR = 1 << 24 };

CAIRN_READER_FUNCTION int cairn_php_put_string(struct cairn_reading* walk, __u64 string,
                                               __u64 most_bytes) {
  enum { IS_STRING = 6 };
  if (!walk) return 0;
  if ((cairn_reading_part(walk, string + 4, 1) & 15) != IS_STRING) walk->has_failed = 1;
  return cairn_reading_put_text(walk, string + CAIRN_PHP_STRING_BYTES,
                                cairn_reading_word(walk, string + CAIRN_PHP_STRING_LENGTH),
                                most_bytes);
}

CAIRN_READER_FUNCTION __u64 cairn_php_identify(struct cairn_reading* walk, __u64 function,
                                               __u64 file) {
  if (!walk) return 0;
  const __u64 key = cairn_reading_brief_key(walk, function);
  if (cairn_reading_is_noted(walk, key)) return cairn_reading_note(walk, key)->identity;
  const __u64 name = cairn_reading_word(walk, function + CAIRN_PHP_FUNCTION_NAME);
  const __u64 owner = cairn_reading_word(walk, function + CAIRN_PHP_FUNCTION_CLASS);
  const __u64 start = cairn_reading_begin_function(walk);
  if (name && owner) {
    cairn_php_put_string(walk, cairn_reading_word(walk, owner + CAIRN_PHP_CLASS_NAME),
                         CAIRN_READING_NAME_BYTES);
    cairn_reading_put_literal(walk, "::");
  }
  name ? (void)cairn_php_put_string(walk, name, CAIRN_READING_NAME_BYTES)
       : cairn_reading_put_literal(walk, "{main}");
  file ? cairn_php_put_string(walk, file, CAIRN_READING_FILE_BYTES)
       : cairn_reading_put_letters(walk, 0);
  const __u64 identity = cairn_reading_end_function(walk, start);
  cairn_reading_keep(walk, key, identity, 0);
  return identity;
}

// The loop keeps the innermost frame's instruction in r15, and saves it only before some calls.
CAIRN_READER_INLINE __u64 cairn_php_line(struct cairn_reading* walk, __u64 saved, __u64 file_at) {
  const __u64 first = cairn_reading_word(walk, file_at - CAIRN_PHP_INSTRUCTIONS_BEFORE);
  const __u64 bytes = cairn_reading_part(walk, file_at - CAIRN_PHP_INSTRUCTION_COUNT_BEFORE, 4) *
                      CAIRN_PHP_INSTRUCTION_BYTES;
  const __u64 live = walk->registers.r15 - first;
  const int is_live = walk->visited == 1 && live < bytes && live % CAIRN_PHP_INSTRUCTION_BYTES == 0;
  const __u64 offset = is_live ? live : saved - first;
  if (offset >= bytes) return 0;
  return cairn_reading_part(walk, first + offset + CAIRN_PHP_INSTRUCTION_LINE, 4);
}

// Returns the type of its function.
CAIRN_READER_FUNCTION int cairn_php_put_frame(struct cairn_reading* walk, __u64 frame) {
  if (!walk) return 0;
  const __u64 instruction = cairn_reading_word(walk, frame + CAIRN_PHP_FRAME_INSTRUCTION);
  const __u64 function = cairn_reading_word(walk, frame + CAIRN_PHP_FRAME_FUNCTION);
  const __u64 type = cairn_reading_part(walk, function, 1);
  const int is_internal = type == CAIRN_PHP_INTERNAL;
  if (!is_internal && type != CAIRN_PHP_USER && type != CAIRN_PHP_EVAL) walk->has_failed = 1;
  if (is_internal && !cairn_reading_word(walk, function + CAIRN_PHP_FUNCTION_NAME)) {
    // A fiber starts in a function with no name. Its chain goes on in the code that resumed it,
    // except while it suspends, or is destroyed as the program ends.
    if (!walk->frame) walk->has_failed = 1;
    if (walk->visited > 1) cairn_reading_put(walk, CAIRN_ENTRY_OTHER_STACK, 0, 0, 0);
    return CAIRN_PHP_INTERNAL;
  }
  const __u64 file_at = function + walk->process.php.function_file;
  const __u64 file = is_internal ? 0 : cairn_reading_word(walk, file_at);
  const __u64 line = is_internal ? 0 : cairn_php_line(walk, instruction, file_at);
  const __u64 identity = cairn_php_identify(walk, function, file);
  if (identity) cairn_reading_put(walk, CAIRN_ENTRY_FRAME, 0, line, identity);
  return (int)type;
}

static long cairn_php_find_delegator(__u32 round, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  (void)round;
  const __u64 next = cairn_reading_word(walk, walk->cursor + CAIRN_PHP_GENERATOR_DELEGATE);
  if (!next || next == walk->found) return 1;
  walk->cursor = next;
  return 0;
}

// The generators of a `yield from` have no frames in the chain, but for the innermost. The others
// are linked from the outermost inwards. So each step looks for the one that delegates to the last.
// It is inline, since Linux 6.1 allows only eight levels of calls.
CAIRN_READER_INLINE int cairn_php_visit_delegator(struct cairn_reading* walk) {
  enum { MOST_DELEGATORS = 256 };
  walk->cursor = walk->php.outer_generator;
  CAIRN_READER_LOOP(MOST_DELEGATORS, cairn_php_find_delegator, walk);
  if (cairn_reading_word(walk, walk->cursor + CAIRN_PHP_GENERATOR_DELEGATE) != walk->found ||
      (walk->visited += 16) > CAIRN_READING_MOST_STEPS) {
    return CAIRN_READING_IS_STUCK;
  }
  // The first step has only found the innermost one.
  if (walk->found)
    cairn_php_put_frame(walk, cairn_reading_word(walk, walk->cursor + CAIRN_PHP_GENERATOR_FRAME));
  walk->found = walk->cursor;
  if (walk->found == walk->php.outer_generator) walk->php.outer_generator = 0;
  return CAIRN_READING_GOES_ON;
}

CAIRN_READER_FUNCTION int cairn_php_visit_frame(struct cairn_reading* walk) {
  enum { IS_OBJECT = 8 };
  if (!walk) return CAIRN_READING_IS_STUCK;
  if (walk->php.outer_generator) return cairn_php_visit_delegator(walk);
  const __u64 frame = walk->frame;
  if (!frame) return CAIRN_READING_IS_DONE;
  // A generator that is being resumed still has its last resumer, for a moment.
  if (cairn_reading_is_cycle(walk, frame) ||
      (walk->visited > 1 && frame - walk->php.popped_start < walk->php.popped_bytes)) {
    return CAIRN_READING_IS_STUCK;
  }
  const __u64 flags = cairn_reading_part(walk, frame + CAIRN_PHP_FRAME_FLAGS, 4);
  walk->frame = cairn_reading_word(walk, frame + CAIRN_PHP_FRAME_PREVIOUS);
  if (!cairn_reading_word(walk, frame + CAIRN_PHP_FRAME_FUNCTION)) {
    walk->found = 0;
    if ((flags & 0xff) == IS_OBJECT)
      walk->php.outer_generator = cairn_reading_word(walk, frame + CAIRN_PHP_FRAME_THIS);
    return CAIRN_READING_GOES_ON;
  }
  if (cairn_php_put_frame(walk, frame) == CAIRN_PHP_INTERNAL) return CAIRN_READING_GOES_ON;
  if (flags & CAIRN_PHP_CALLED_FROM_C) cairn_reading_put(walk, CAIRN_ENTRY_RUN, 0, 0, 0);
  // A generator that starts is linked to its caller a moment after it has become the current frame.
  // One that is destroyed as the program ends has no caller, but looks the same.
  const int can_be_root =
      (flags & (CAIRN_PHP_CALLED_FROM_C | CAIRN_PHP_OF_GENERATOR)) == CAIRN_PHP_CALLED_FROM_C;
  return walk->frame || can_be_root ? CAIRN_READING_GOES_ON : CAIRN_READING_IS_STUCK;
}

CAIRN_READING_FRAMES(cairn_php_read_frames, cairn_php_visit_frame)

CAIRN_READER_INLINE void cairn_php_read_thread(struct cairn_reading* walk) {
  const __u64 current = walk->process.runtime + walk->process.php.current_frame;
  // Without ZTS, only the first thread runs PHP.
  if (!walk->is_first_thread) return;
  walk->frame = cairn_reading_word(walk, current);
  walk->php.popped_start = cairn_reading_word(walk, current - CAIRN_PHP_STACK_TOP_BEFORE);
  walk->php.popped_bytes =
      cairn_reading_word(walk, current - CAIRN_PHP_STACK_TOP_BEFORE + 8) - walk->php.popped_start;
  walk->php.outer_generator = 0;
  walk->found_thread = current;
  cairn_php_read_frames(walk);
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
