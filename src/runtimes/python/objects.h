// Reads CPython's basic objects, for reader.h. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/freestanding.h"
#include "runtimes/python/walk_state.h"

// The host defines these two. On failure they set has_failed, and the first returns zero.
// The word at an address, of which only the bits in `mask` matter. It fails unless that is aligned.
// Without `may_change`, it follows from what else is read, for a host that looks for changes.
CAIRN_READER_INLINE __u64 cairn_python_read(struct cairn_python_walk* walk, __u64 address,
                                            __u64 mask, int may_change);
CAIRN_READER_INLINE void cairn_python_copy(struct cairn_python_walk* walk, void* to, __u64 bytes,
                                           __u64 address);

enum cairn_python_type_flag {
  CAIRN_PYTHON_HAS_INLINE_VALUES = 1 << 2,
  CAIRN_PYTHON_HAS_MANAGED_DICT = 1 << 4,
  CAIRN_PYTHON_IS_INTEGER = 1 << 24,
  CAIRN_PYTHON_IS_TEXT = 1 << 28,
};

#define CAIRN_PYTHON_OFFSET(name) (walk->process.layout.name)

CAIRN_READER_INLINE __u64 cairn_python_word(struct cairn_python_walk* walk, __u64 address) {
  return cairn_python_read(walk, address, ~0ULL, 1);
}

CAIRN_READER_INLINE __u64 cairn_python_bits(struct cairn_python_walk* walk, __u64 address,
                                            __u32 bytes, int may_change) {
  const __u64 shift = (address & 7) * 8;
  return cairn_python_read(walk, address & ~7ULL, ~0ULL >> (64 - bytes * 8) << shift, may_change) >>
         shift;
}

// For a field of fewer than eight bytes.
CAIRN_READER_INLINE __u64 cairn_python_part(struct cairn_python_walk* walk, __u64 address,
                                            __u32 bytes) {
  return cairn_python_bits(walk, address, bytes, 1);
}

CAIRN_READER_INLINE __u64 cairn_python_fixed(struct cairn_python_walk* walk, __u64 address,
                                             __u32 bytes) {
  return cairn_python_bits(walk, address, bytes, 0);
}

CAIRN_READER_INLINE __u64 cairn_python_member(struct cairn_python_walk* walk, __u64 object,
                                              int from_head) {
  return cairn_python_word(walk, object + CAIRN_PYTHON_OFFSET(head) + from_head);
}

// From 3.14, the low bits of a reference in a frame are tags.
CAIRN_READER_INLINE __u64 cairn_python_reference(struct cairn_python_walk* walk, __u64 address) {
  return cairn_python_read(walk, address, ~3ULL, 1);
}

CAIRN_READER_INLINE __u64 cairn_python_mix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
}

CAIRN_READER_INLINE __u64* cairn_python_at(struct cairn_python_walk* walk, __u64 index) {
  return &walk->words[CAIRN_READER_BOUNDED(index, (__u64)CAIRN_PYTHON_LAST_START)];
}

CAIRN_READER_INLINE void cairn_python_put(struct cairn_python_walk* walk, __u64 type, __u64 detail,
                                          __u64 number, __u64 value) {
  __u64* entry = cairn_python_at(walk, walk->used);
  entry[0] = type | detail << 8 | number << 32;
  entry[1] = value;
  walk->used += 2;
}

// It leaves room for the few entries that end a section.
CAIRN_READER_INLINE int cairn_python_is_full(const struct cairn_python_walk* walk) {
  return walk->used + 16 > walk->room;
}

// Mixes the next few groups of words into the hash, and returns whether that was all.
CAIRN_READER_INLINE int cairn_python_hash_some(struct cairn_python_walk* walk) {
  enum { GROUPS = 3 };
  const __u64 last =
      (__u64)CAIRN_PYTHON_BUFFER_WORDS - GROUPS * (__u64)CAIRN_PYTHON_TEXT_GROUP_WORDS;
  const __u64* word = &walk->words[CAIRN_READER_BOUNDED(walk->hashed, last)];
  for (int group = 0; group < GROUPS; group++) {
    if (walk->hashed >= walk->used) return 1;
    __u64 hash = walk->hash;
    for (int i = 0; i < CAIRN_PYTHON_TEXT_GROUP_WORDS; i++) hash = cairn_python_mix(hash, *word++);
    walk->hash = hash;
    walk->hashed += CAIRN_PYTHON_TEXT_GROUP_WORDS;
  }
  return walk->hashed >= walk->used;
}

static long cairn_python_hash_more(__u32 round, struct cairn_python_walk** state) {
  (void)round;
  return cairn_python_hash_some(*state);
}

// Adds a text entry, and mixes it into the hash.
CAIRN_READER_INLINE void cairn_python_put_bytes(struct cairn_python_walk* walk, __u64 address,
                                                __u64 bytes, __u64 most, __u64 detail) {
  enum { GROUP_BYTES = CAIRN_PYTHON_TEXT_GROUP_WORDS * 8 };
  if (bytes > most) bytes = most, detail |= CAIRN_PYTHON_TEXT_IS_CUT;
  cairn_python_put(walk, CAIRN_PYTHON_TEXT, detail, bytes, 0);
  __u64* to = cairn_python_at(walk, walk->used);
  bytes = CAIRN_READER_BOUNDED(bytes, (__u64)CAIRN_PYTHON_LINES_BYTES);
  __u64* last_group = to + bytes / GROUP_BYTES * CAIRN_PYTHON_TEXT_GROUP_WORDS;
  for (int i = 0; i < CAIRN_PYTHON_TEXT_GROUP_WORDS; i++) last_group[i] = 0;
  cairn_python_copy(walk, to, bytes, address);
  const __u32 groups = (bytes + GROUP_BYTES - 1) / GROUP_BYTES;
  walk->hash = cairn_python_mix(walk->hash, bytes << 8 | detail);
  walk->hashed = walk->used;
  walk->used += (__u64)groups * CAIRN_PYTHON_TEXT_GROUP_WORDS;
  if (!cairn_python_hash_some(walk)) CAIRN_READER_LOOP(groups, cairn_python_hash_more, walk);
}

CAIRN_READER_INLINE __u64 cairn_python_flags(struct cairn_python_walk* walk, __u64 type) {
  return cairn_python_member(walk, type, CAIRN_PYTHON_TYPE_FLAGS);
}

// The low 60 bits of an integer that has at least `count` digits.
CAIRN_READER_INLINE __u64 cairn_python_integer(struct cairn_python_walk* walk, __u64 integer,
                                               __u64 count) {
  enum { DIGIT_BITS = 30 };
  const __u64 digits = cairn_python_member(walk, integer, CAIRN_PYTHON_DIGITS);
  return (__u32)digits + (count > 1 ? digits >> 32 << DIGIT_BITS : 0);
}

// It fails if the object is no string.
CAIRN_READER_FUNCTION int cairn_python_put_text(struct cairn_python_walk* walk, __u64 text,
                                                __u64 most_bytes) {
  enum { KIND = 7, IS_COMPACT = 8, IS_ASCII = 16 };
  if (!walk) return 0;
  const __u64 type = cairn_python_member(walk, text, CAIRN_PYTHON_TYPE);
  const __u64 length = cairn_python_member(walk, text, CAIRN_PYTHON_SIZE);
  const __u64 state =
      cairn_python_part(walk, text + CAIRN_PYTHON_OFFSET(head) + CAIRN_PYTHON_TEXT_STATE, 2) >>
      CAIRN_PYTHON_OFFSET(text_kind_shift);
  __u64 start = text + CAIRN_PYTHON_OFFSET(text_other);
  if (!(state & IS_COMPACT)) {
    start = cairn_python_word(walk, start);
  } else if (state & IS_ASCII) {
    start = text + CAIRN_PYTHON_OFFSET(text_ascii);
  }
  if (type != walk->text_type && !(cairn_python_flags(walk, type) & CAIRN_PYTHON_IS_TEXT))
    walk->has_failed = 1;
  if (walk->has_failed) return 0;
  walk->text_type = type;
  const __u64 bytes = (length >> 32 ? 1ULL << 32 : length) * (state & KIND);
  cairn_python_put_bytes(walk, start, bytes, most_bytes, state & KIND);
  return 0;
}

// Readies a search of a dictionary's keys. `values` is zero if they lie beside their keys.
CAIRN_READER_FUNCTION int cairn_python_open_keys(struct cairn_python_walk* walk, __u64 keys,
                                                 __u64 values) {
  enum { MOST_ENTRIES = 16 << 10, HASH_BYTES = 8 };
  if (!walk) return 0;
  const __u64 sizes = cairn_python_word(walk, keys + 8);
  int has_hashes = 1;
  if (CAIRN_PYTHON_OFFSET(minor) >= 11) {
    has_hashes = (sizes >> 16 & 0xff) == 0;
    walk->entry_count = cairn_python_word(walk, keys + 24);
    walk->entries = keys + 32 + (1ULL << (sizes >> 8 & 31));
  } else {
    walk->entry_count = cairn_python_word(walk, keys + 32);
    walk->entries = keys + 40 + sizes * (sizes > 0xffff ? 4 : sizes > 0xff ? 2 : 1);
  }
  walk->entries += has_hashes ? HASH_BYTES : 0;
  walk->entry_bytes = has_hashes ? 16 + HASH_BYTES : 16;
  walk->values = values;
  if (walk->entry_count > MOST_ENTRIES) walk->entry_count = MOST_ENTRIES;
  return 0;
}

// From 3.13, a few counts come before the values that an object keeps apart from their keys.
CAIRN_READER_INLINE __u64 cairn_python_first_value(struct cairn_python_walk* walk, __u64 values) {
  return values && CAIRN_PYTHON_OFFSET(minor) >= 13 ? values + 8 : values;
}

CAIRN_READER_INLINE void cairn_python_open_dict(struct cairn_python_walk* walk, __u64 dict) {
  const __u64 values = cairn_python_member(walk, dict, CAIRN_PYTHON_DICT_VALUES);
  cairn_python_open_keys(walk, cairn_python_member(walk, dict, CAIRN_PYTHON_DICT_KEYS),
                         cairn_python_first_value(walk, values));
}

CAIRN_READER_INLINE __u64 cairn_python_value(struct cairn_python_walk* walk, __u64 index) {
  return cairn_python_word(walk, walk->values ? walk->values + index * 8
                                              : walk->entries + index * walk->entry_bytes + 8);
}

static long cairn_python_match_key(__u32 index, struct cairn_python_walk** state) {
  struct cairn_python_walk* walk = *state;
  const __u64 key = cairn_python_word(walk, walk->entries + index * walk->entry_bytes);
  if (!key || cairn_python_member(walk, key, CAIRN_PYTHON_SIZE) != walk->wanted_length)
    return walk->has_failed != 0;
  const __u64 mask = walk->wanted_length < 8 ? (1ULL << walk->wanted_length * 8) - 1 : ~0ULL;
  if (cairn_python_read(walk, key + CAIRN_PYTHON_OFFSET(text_ascii), mask, 1) != walk->wanted)
    return 0;
  walk->found = cairn_python_value(walk, index);
  return 1;
}

CAIRN_READER_FUNCTION __u64 cairn_python_find_key(struct cairn_python_walk* walk, __u64 start,
                                                  __u64 length) {
  if (!walk) return 0;
  walk->wanted = start;
  walk->wanted_length = length;
  walk->found = 0;
  CAIRN_READER_LOOP((__u32)walk->entry_count, cairn_python_match_key, walk);
  return walk->found;
}

// The value of a key in the open dictionary, or zero. The key's length and its first eight letters
// are compared.
CAIRN_READER_INLINE __u64 cairn_python_find(struct cairn_python_walk* walk, const char* key) {
  const __u64 length = __builtin_strlen(key);
  __u64 start = 0;
  __builtin_memcpy(&start, key, length < 8 ? length : 8);
  return cairn_python_find_key(walk, start, length);
}

// Readies a search of an instance's attributes, which each version keeps in another way.
CAIRN_READER_INLINE void cairn_python_open_attributes(struct cairn_python_walk* walk,
                                                      __u64 object) {
  const __u64 minor = CAIRN_PYTHON_OFFSET(minor);
  const __u64 type = cairn_python_member(walk, object, CAIRN_PYTHON_TYPE);
  const __u64 flags = cairn_python_flags(walk, type);
  __u64 dict = 0, values = 0;
  if (minor >= 11 && flags & CAIRN_PYTHON_HAS_MANAGED_DICT) {
    dict = cairn_python_word(walk, object - CAIRN_PYTHON_OFFSET(managed_dict));
    if (minor == 11) values = cairn_python_word(walk, object - 32);
    if (minor == 12 && dict & 1) values = dict + 1;
    if (minor >= 13 && !dict && flags & CAIRN_PYTHON_HAS_INLINE_VALUES) {
      values = cairn_python_first_value(
          walk, object + cairn_python_member(walk, type, CAIRN_PYTHON_TYPE_SIZE));
    }
  } else {
    const __s64 offset = cairn_python_member(walk, type, CAIRN_PYTHON_TYPE_DICT_OFFSET);
    if (offset > 0) dict = cairn_python_word(walk, object + offset);
  }
  if (values) {
    cairn_python_open_keys(walk, cairn_python_word(walk, type + CAIRN_PYTHON_OFFSET(type_keys)),
                           values);
  } else {
    cairn_python_open_dict(walk, dict);
  }
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
