// Notes the function of each of V8's frames, which is a native frame with a frame pointer. The
// recorder reads the rest. It uses a note only where the walk has found a frame of V8's code, so a
// note of anything else does no harm. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/functions.h"
#include "runtimes/v8/frame_shape.h"

// A pointer to an object is one more than its address, and these offsets allow for that.
enum {
  CAIRN_V8_MAP = -1,
  CAIRN_V8_MAP_TYPE = 11,
  CAIRN_V8_STRING_LENGTH = 11,
  CAIRN_V8_SCRIPT_SOURCE = 7,
  CAIRN_V8_SCRIPT_NUMBER = 63,
  CAIRN_V8_DEBUG_INFO_SCRIPT = 23,
};

CAIRN_READER_INLINE int cairn_v8_is_object(__u64 word) {
  return word % 8 == 1 && word >> 20 && !(word >> 56);
}

// While the collector moves an object, the old copy has the address of the new one for its map.
CAIRN_READER_INLINE __u64 cairn_v8_map(struct cairn_reading* walk, __u64 object) {
  const __u64 map = cairn_reading_word(walk, object + CAIRN_V8_MAP);
  return map % 8 == 0 && map ? cairn_reading_word(walk, map) : map;
}

// Zero for a builtin, which has `undefined` for its script.
CAIRN_READER_FUNCTION __u64 cairn_v8_script_key(struct cairn_reading* walk, __u64 script) {
  if (!walk) return 0;
  if (script == walk->v8.script) return walk->v8.script_key;
  walk->v8.script = script;
  __u64 type = cairn_reading_part(walk, cairn_v8_map(walk, script) + CAIRN_V8_MAP_TYPE, 2);
  if (type == walk->process.v8.debug_info_type) {
    script = cairn_reading_word(walk, script + CAIRN_V8_DEBUG_INFO_SCRIPT);
    type = walk->process.v8.script_type;
  }
  if (type != walk->process.v8.script_type) return walk->v8.script_key = 0;
  const __u64 number = cairn_reading_word(walk, script + CAIRN_V8_SCRIPT_NUMBER);
  const __u64 source = cairn_reading_word(walk, script + CAIRN_V8_SCRIPT_SOURCE);
  return walk->v8.script_key = cairn_v8_script_key_of(
             number, cairn_reading_part(walk, source + CAIRN_V8_STRING_LENGTH, 4));
}

// Does nothing if the word is no function.
CAIRN_READER_FUNCTION int cairn_v8_put_frame(struct cairn_reading* walk, __u64 function, __u64 fp,
                                             __u64 offset) {
  if (!walk || !cairn_v8_is_object(function)) return 0;
  const struct cairn_v8_layout* layout = &walk->process.v8;
  walk->has_failed = 0;
  __u64 shared = cairn_reading_word(walk, function - 1 + layout->function_shared), key = 0;
  if (!walk->has_failed && !cairn_v8_is_object(shared)) return 0;
  const __u64 map = cairn_v8_map(walk, shared);
  if (map != walk->v8.shared_map &&
      cairn_reading_part(walk, map + CAIRN_V8_MAP_TYPE, 2) != layout->shared_type &&
      !walk->has_failed) {
    return 0;
  }
  if (!walk->has_failed) {
    walk->v8.shared_map = map;
    const __u64 name = cairn_reading_word(walk, shared - 1 + layout->shared_name);
    const __u64 number = cairn_reading_part(walk, shared - 1 + layout->shared_number, 4);
    key = cairn_v8_function_key_of(
        cairn_v8_script_key(walk, cairn_reading_word(walk, shared - 1 + layout->shared_script)),
        number, name);
  }
  if (walk->has_failed) shared = walk->v8.script = 0;
  if (!shared && !fp) return 0;
  cairn_reading_put(walk, CAIRN_ENTRY_V8_FRAME, 0, (__u32)offset, fp);
  __u64* words = cairn_reading_at(walk, walk->used);
  words[0] = shared;
  words[1] = key;
  words[2] = walk->v8.pc;
  walk->used += 3;
  key = cairn_reading_mix(cairn_reading_lasting_key(walk) + walk->thread_pointer, key);
  walk->has_news |= cairn_reading_note(walk, key)->key != key;
  cairn_reading_keep(walk, key, 0, 0);
  return 0;
}

// `sp` is the lowest address that the frame can have filled.
CAIRN_READER_FUNCTION int cairn_v8_visit_frame(struct cairn_reading* walk, __u64 fp, __u64 sp) {
  if (!walk || fp + CAIRN_V8_ARGUMENT_COUNT_SLOT < sp) return 0;
  if (!cairn_v8_is_object(cairn_reading_word(walk, fp + CAIRN_V8_CONTEXT_SLOT)) ||
      cairn_reading_part(walk, fp + CAIRN_V8_ARGUMENT_COUNT_SLOT, 4) > CAIRN_V8_MOST_ARGUMENTS) {
    return 0;
  }
  // Only the interpreter has a small integer here, which counts from the tagged bytecode array.
  const __u64 saved =
      fp + CAIRN_V8_OFFSET_SLOT >= sp ? cairn_reading_word(walk, fp + CAIRN_V8_OFFSET_SLOT) : 1;
  return cairn_v8_put_frame(
      walk, cairn_reading_word(walk, fp + CAIRN_V8_FUNCTION_SLOT), fp,
      (__u32)saved ? (__u64)CAIRN_V8_NO_OFFSET : (saved >> 32) + 1 - walk->process.v8.bytecodes);
}

static long cairn_v8_visit_native(__u32 depth, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  if (cairn_reading_is_full(walk)) return 1;
  const __u64 sp = cairn_reading_frame_start(walk, depth);
  if (depth) walk->v8.pc = cairn_reading_word(walk, sp - 8) - 1;
  cairn_v8_visit_frame(walk, cairn_reading_frame_start(walk, depth + 1) - 16, sp);
  return 0;
}

// A frame pointer leads to the one further out.
static long cairn_v8_search(__u32 round, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  const __u64 fp = walk->stack_start + round * 8ULL;
  if (cairn_reading_is_full(walk)) return 1;
  const __u64 outer = cairn_reading_word(walk, fp);
  if (outer - fp - 1 >= CAIRN_V8_MOST_FRAME_BYTES) return 0;
  const __u64 returns_to = cairn_reading_word(walk, fp + 8);
  walk->v8.pc = fp == walk->v8.outer ? walk->v8.returns_to - 1 : walk->registers.pc;
  walk->v8.outer = outer;
  walk->v8.returns_to = returns_to;
  cairn_v8_visit_frame(walk, fp, walk->stack_start);
  return 0;
}

CAIRN_READER_INLINE void cairn_v8_read_thread(struct cairn_reading* walk) {
  enum { MOST_SEARCHED_WORDS = 1 << 17, TAKEN_DOWN_WORDS = 2 };
  walk->v8.script = walk->v8.outer = 0;
  walk->v8.pc = walk->registers.pc;
  // Before the innermost frame is built, its function is in rdi. Once it is taken down, that is
  // still just below the stack pointer, unless the frame pointer has yet to be popped.
  cairn_v8_put_frame(walk, walk->registers.rdi, 0, (__u64)CAIRN_V8_NO_OFFSET);
  for (__u64 i = 0; walk->registers.pc && i < TAKEN_DOWN_WORDS; i++)
    cairn_v8_put_frame(walk, cairn_reading_word(walk, walk->stack_start - 16 - i * 8), 0,
                       (__u64)CAIRN_V8_NO_OFFSET);
  __u64 words = 0;
  if (walk->native_frames) {
    CAIRN_READER_LOOP((__u32)walk->native_frames - 1, cairn_v8_visit_native, walk);
  } else {
    words = (walk->stack_end - walk->stack_start) / 8;
    CAIRN_READER_LOOP(words < MOST_SEARCHED_WORDS ? words : (__u64)MOST_SEARCHED_WORDS,
                      cairn_v8_search, walk);
  }
  if (cairn_reading_is_full(walk) || words > MOST_SEARCHED_WORDS)
    cairn_reading_put(walk, CAIRN_ENTRY_CUT, 0, 0, 0);
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
