// Writes the entries of a section, and describes each function only once. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/memory.h"

CAIRN_READER_INLINE __u64 cairn_reading_mix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
}

CAIRN_READER_INLINE __u64* cairn_reading_at(struct cairn_reading* walk, __u64 index) {
  return &walk->words[CAIRN_READER_BOUNDED(index, (__u64)CAIRN_READING_LAST_START)];
}

CAIRN_READER_INLINE void cairn_reading_put(struct cairn_reading* walk, __u64 type, __u64 detail,
                                           __u64 number, __u64 value) {
  __u64* entry = cairn_reading_at(walk, walk->used);
  entry[0] = type | detail << 8 | number << 32;
  entry[1] = value;
  walk->used += 2;
}

// It leaves room for the few entries that end a section.
CAIRN_READER_INLINE int cairn_reading_is_full(const struct cairn_reading* walk) {
  return walk->used + 16 > walk->room;
}

// Mixes the next few groups of words into the hash, and returns whether that was all.
CAIRN_READER_INLINE int cairn_reading_hash_some(struct cairn_reading* walk) {
  enum { GROUPS = 3 };
  const __u64 last =
      (__u64)CAIRN_READING_BUFFER_WORDS - GROUPS * (__u64)CAIRN_READING_TEXT_GROUP_WORDS;
  const __u64* word = &walk->words[CAIRN_READER_BOUNDED(walk->hashed, last)];
  for (int group = 0; group < GROUPS; group++) {
    if (walk->hashed >= walk->used) return 1;
    __u64 hash = walk->hash;
    for (int i = 0; i < CAIRN_READING_TEXT_GROUP_WORDS; i++)
      hash = cairn_reading_mix(hash, *word++);
    walk->hash = hash;
    walk->hashed += CAIRN_READING_TEXT_GROUP_WORDS;
  }
  return walk->hashed >= walk->used;
}

static long cairn_reading_hash_more(__u32 round, struct cairn_reading** state) {
  (void)round;
  return cairn_reading_hash_some(*state);
}

// Adds a text entry, and mixes it into the hash.
CAIRN_READER_INLINE void cairn_reading_put_bytes(struct cairn_reading* walk, __u64 address,
                                                 __u64 bytes, __u64 most, __u64 detail) {
  enum { GROUP_BYTES = CAIRN_READING_TEXT_GROUP_WORDS * 8 };
  if (bytes > most) bytes = most, detail |= CAIRN_READING_TEXT_IS_CUT;
  cairn_reading_put(walk, CAIRN_ENTRY_TEXT, detail, bytes, 0);
  __u64* to = cairn_reading_at(walk, walk->used);
  bytes = CAIRN_READER_BOUNDED(bytes, (__u64)CAIRN_READING_LINES_BYTES);
  __u64* last_group = to + bytes / GROUP_BYTES * CAIRN_READING_TEXT_GROUP_WORDS;
  for (int i = 0; i < CAIRN_READING_TEXT_GROUP_WORDS; i++) last_group[i] = 0;
  cairn_reading_copy(walk, to, bytes, address);
  const __u32 groups = (bytes + GROUP_BYTES - 1) / GROUP_BYTES;
  walk->hash = cairn_reading_mix(walk->hash, bytes << 8 | detail);
  walk->hashed = walk->used;
  walk->used += (__u64)groups * CAIRN_READING_TEXT_GROUP_WORDS;
  if (!cairn_reading_hash_some(walk)) CAIRN_READER_LOOP(groups, cairn_reading_hash_more, walk);
}

// The two places in which an identity may be noted as described.
CAIRN_READER_INLINE __u64 cairn_reading_places(__u64 identity) {
  return identity >> 32 & (CAIRN_READING_DESCRIBED - 2);
}

CAIRN_READER_INLINE int cairn_reading_is_described(struct cairn_reading* walk, __u64 identity) {
  const __u64* places = &walk->described[cairn_reading_places(identity)];
  return places[0] == identity + walk->losses || places[1] == identity + walk->losses;
}

// Keeps the description that was written from `start` on, if it is needed and fits.
CAIRN_READER_INLINE void cairn_reading_settle(struct cairn_reading* walk, __u64 start,
                                              __u64 identity) {
  const __u64 most = CAIRN_READING_MOST_WORDS * 7 / 12;  // The rest is for the frames themselves.
  const __u64 words = walk->described_words + walk->used - start;
  if (cairn_reading_is_described(walk, identity) || words > most || cairn_reading_is_full(walk)) {
    walk->used = start;
    return;
  }
  __u64 index = cairn_reading_places(identity);
  if (walk->described[index]) index += !walk->described[index + 1] || walk->walks & 1;
  walk->described[CAIRN_READER_BOUNDED(index, (__u64)CAIRN_READING_DESCRIBED - 1)] =
      identity + walk->losses;
  walk->described_words = words;
  __u64* entry = cairn_reading_at(walk, start);
  entry[0] |= index << 16;
  entry[1] = identity;
}

// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
