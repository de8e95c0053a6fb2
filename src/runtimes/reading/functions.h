// Describes a function by the parts of its name and by its file, for the readers that find each
// frame's line themselves. Its identity is a hash of those texts, taken at the event, so it does
// not matter that their memory is used again. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/entries.h"

// Returns the start of the description, for cairn_reading_end_function.
CAIRN_READER_INLINE __u64 cairn_reading_begin_function(struct cairn_reading* walk) {
  walk->hash = walk->process.language;
  cairn_reading_put(walk, CAIRN_ENTRY_CODE, 0, 0, 0);
  return walk->used - 2;
}

CAIRN_READER_FUNCTION int cairn_reading_put_text(struct cairn_reading* walk, __u64 address,
                                                 __u64 bytes, __u64 most_bytes) {
  if (walk && !walk->has_failed) cairn_reading_put_bytes(walk, address, bytes, most_bytes, 0);
  return 0;
}

CAIRN_READER_FUNCTION int cairn_reading_put_letters(struct cairn_reading* walk, __u64 letters) {
  if (!walk) return 0;
  cairn_reading_put(walk, CAIRN_ENTRY_TEXT, 0, sizeof letters, 0);
  __u64* group = cairn_reading_at(walk, walk->used);
  group[0] = letters;
  group[1] = group[2] = group[3] = 0;
  walk->used += CAIRN_READING_TEXT_GROUP_WORDS;
  walk->hash = cairn_reading_mix(walk->hash, letters);
  return 0;
}

// Up to eight letters, as a word.
CAIRN_READER_INLINE __u64 cairn_reading_letters(const char* text) {
  const __u64 length = __builtin_strlen(text);
  __u64 letters = 0;
  __builtin_memcpy(&letters, text, length < 8 ? length : 8);
  return letters;
}

CAIRN_READER_INLINE void cairn_reading_put_literal(struct cairn_reading* walk, const char* text) {
  cairn_reading_put_letters(walk, cairn_reading_letters(text));
}

// Returns its identity, or zero if some of it could not be read.
CAIRN_READER_FUNCTION __u64 cairn_reading_end_function(struct cairn_reading* walk, __u64 start) {
  if (!walk) return 0;
  if (walk->has_failed) {
    walk->used = start;
    return 0;
  }
  cairn_reading_settle(walk, start, walk->hash | 1);
  return walk->hash | 1;
}

// A note's key must change when the function or the line can have.
CAIRN_READER_INLINE struct cairn_reading_identity* cairn_reading_note(struct cairn_reading* walk,
                                                                      __u64 key) {
  return &walk->identities[key >> 32 & (CAIRN_READING_IDENTITIES - 1)];
}

// A key for what an address means while the thread stands still.
CAIRN_READER_INLINE __u64 cairn_reading_brief_key(const struct cairn_reading* walk, __u64 address) {
  return cairn_reading_mix(cairn_reading_mix(0, walk->walks), address);
}

// The start of a key that holds for as long as this program runs in this process.
CAIRN_READER_INLINE __u64 cairn_reading_lasting_key(const struct cairn_reading* walk) {
  return cairn_reading_mix(1, (__u64)walk->process.serial << 32 | walk->pid);
}

CAIRN_READER_INLINE int cairn_reading_is_noted(struct cairn_reading* walk, __u64 key) {
  const struct cairn_reading_identity* note = cairn_reading_note(walk, key);
  return note->key == key && cairn_reading_is_described(walk, note->identity);
}

CAIRN_READER_INLINE void cairn_reading_keep(struct cairn_reading* walk, __u64 key, __u64 identity,
                                            __u64 line) {
  struct cairn_reading_identity* note = cairn_reading_note(walk, key);
  note->key = walk->has_failed ? 0 : key;
  note->identity = identity;
  note->line = line;
}

enum { CAIRN_READING_GOES_ON, CAIRN_READING_IS_DONE, CAIRN_READING_IS_STUCK };

// Calls `visit` for each frame until that says that it is done. Otherwise the section is cut.
#define CAIRN_READING_FRAMES(name, visit)                                                        \
  static long name##_step(__u32 round, struct cairn_reading** state) {                           \
    struct cairn_reading* walk = *state;                                                         \
    (void)round;                                                                                 \
    if (cairn_reading_is_full(walk)) return 1;                                                   \
    walk->phase = visit(walk);                                                                   \
    if (walk->has_failed) walk->phase = CAIRN_READING_IS_STUCK;                                  \
    return walk->phase != CAIRN_READING_GOES_ON;                                                 \
  }                                                                                              \
  CAIRN_READER_INLINE void name(struct cairn_reading* walk) {                                    \
    walk->phase = CAIRN_READING_GOES_ON;                                                         \
    CAIRN_READER_LOOP(CAIRN_READING_MOST_STEPS, name##_step, walk);                              \
    if (walk->phase != CAIRN_READING_IS_DONE) cairn_reading_put(walk, CAIRN_ENTRY_CUT, 0, 0, 0); \
  }
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
