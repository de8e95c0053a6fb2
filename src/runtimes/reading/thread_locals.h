// Finds an interpreter's record of a thread among its thread-local variables. A stripped library
// does not say where that variable is, so the first words of each block are tried, until one leads
// to a record that bears itself out. Its place then holds for all threads. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/memory.h"

enum { CAIRN_LOCAL_BLOCKS = 48, CAIRN_LOCAL_WORDS = 32 };

CAIRN_READER_INLINE int cairn_local_is_pointer(__u64 word) {
  return word > 0xffff && word >> 56 == 0 && word % 8 == 0;
}

// On x86-64, a thread's second word leads to the list of its blocks, with glibc and with musl.
CAIRN_READER_INLINE __u64 cairn_local_block(struct cairn_reading* walk, __u64 index) {
  return cairn_reading_word(walk, cairn_reading_word(walk, walk->thread_pointer + 8) + index * 8);
}

// Defines a function that returns the record, or zero if the thread has none.
#define CAIRN_LOCAL_SEARCH(name, is_record)                                                        \
  static long name##_step(__u32 round, struct cairn_reading** state) {                             \
    struct cairn_reading* walk = *state;                                                           \
    walk->local_block = 1 + round / CAIRN_LOCAL_WORDS;                                             \
    walk->local_offset = round % CAIRN_LOCAL_WORDS * 8ULL;                                         \
    if (!walk->local_offset) walk->cursor = cairn_local_block(walk, walk->local_block);            \
    if (!cairn_local_is_pointer(walk->cursor)) return 0;                                           \
    const __u64 record = cairn_reading_word(walk, walk->cursor + walk->local_offset);              \
    if (!cairn_local_is_pointer(record) || !is_record(walk, record)) return 0;                     \
    walk->local_serial = walk->process.serial;                                                     \
    return 1;                                                                                      \
  }                                                                                                \
  CAIRN_READER_INLINE __u64 name(struct cairn_reading* walk) {                                     \
    if (walk->local_serial != walk->process.serial) {                                              \
      walk->local_serial = 0;                                                                      \
      CAIRN_READER_LOOP(CAIRN_LOCAL_BLOCKS* CAIRN_LOCAL_WORDS, name##_step, walk);                 \
    }                                                                                              \
    if (!walk->local_serial) return 0;                                                             \
    const __u64 record =                                                                           \
        cairn_reading_word(walk, cairn_local_block(walk, walk->local_block) + walk->local_offset); \
    walk->has_failed = 0;                                                                          \
    return record && is_record(walk, record) ? record : 0;                                         \
  }
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
