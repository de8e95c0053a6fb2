// Reads CPython's basic objects, for reader.h. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/entries.h"

enum cairn_python_type_flag {
  CAIRN_PYTHON_HAS_INLINE_VALUES = 1 << 2,
  CAIRN_PYTHON_HAS_MANAGED_DICT = 1 << 4,
  CAIRN_PYTHON_IS_INTEGER = 1 << 24,
  CAIRN_PYTHON_IS_TEXT = 1 << 28,
};

#define CAIRN_PYTHON_OFFSET(name) (walk->process.python.layout.name)

CAIRN_READER_INLINE __u64 cairn_python_member(struct cairn_reading* walk, __u64 object,
                                              int from_head) {
  return cairn_reading_word(walk, object + CAIRN_PYTHON_OFFSET(head) + from_head);
}

// From 3.14, the low bits of a reference in a frame are tags.
CAIRN_READER_INLINE __u64 cairn_python_reference(struct cairn_reading* walk, __u64 address) {
  return cairn_reading_read(walk, address, ~3ULL, 1);
}

CAIRN_READER_INLINE __u64 cairn_python_flags(struct cairn_reading* walk, __u64 type) {
  return cairn_python_member(walk, type, CAIRN_PYTHON_TYPE_FLAGS);
}

// The low 60 bits of an integer that has at least `count` digits.
CAIRN_READER_INLINE __u64 cairn_python_integer(struct cairn_reading* walk, __u64 integer,
                                               __u64 count) {
  enum { DIGIT_BITS = 30 };
  const __u64 digits = cairn_python_member(walk, integer, CAIRN_PYTHON_DIGITS);
  return (__u32)digits + (count > 1 ? digits >> 32 << DIGIT_BITS : 0);
}

// It fails if the object is no string.
CAIRN_READER_FUNCTION int cairn_python_put_text(struct cairn_reading* walk, __u64 text,
                                                __u64 most_bytes) {
  enum { KIND = 7, IS_COMPACT = 8, IS_ASCII = 16 };
  if (!walk) return 0;
  const __u64 type = cairn_python_member(walk, text, CAIRN_PYTHON_TYPE);
  const __u64 length = cairn_python_member(walk, text, CAIRN_PYTHON_SIZE);
  const __u64 state =
      cairn_reading_part(walk, text + CAIRN_PYTHON_OFFSET(head) + CAIRN_PYTHON_TEXT_STATE, 2) >>
      CAIRN_PYTHON_OFFSET(text_kind_shift);
  __u64 start = text + CAIRN_PYTHON_OFFSET(text_other);
  if (!(state & IS_COMPACT)) {
    start = cairn_reading_word(walk, start);
  } else if (state & IS_ASCII) {
    start = text + CAIRN_PYTHON_OFFSET(text_ascii);
  }
  if (type != walk->python.text_type && !(cairn_python_flags(walk, type) & CAIRN_PYTHON_IS_TEXT))
    walk->has_failed = 1;
  if (walk->has_failed) return 0;
  walk->python.text_type = type;
  const __u64 bytes = (length >> 32 ? 1ULL << 32 : length) * (state & KIND);
  cairn_reading_put_bytes(walk, start, bytes, most_bytes, state & KIND);
  return 0;
}

// Readies a search of a dictionary's keys. `values` is zero if they lie beside their keys.
CAIRN_READER_FUNCTION int cairn_python_open_keys(struct cairn_reading* walk, __u64 keys,
                                                 __u64 values) {
  enum { MOST_ENTRIES = 16 << 10, HASH_BYTES = 8 };
  if (!walk) return 0;
  const __u64 sizes = cairn_reading_word(walk, keys + 8);
  int has_hashes = 1;
  if (CAIRN_PYTHON_OFFSET(minor) >= 11) {
    has_hashes = (sizes >> 16 & 0xff) == 0;
    walk->python.entry_count = cairn_reading_word(walk, keys + 24);
    walk->python.entries = keys + 32 + (1ULL << (sizes >> 8 & 31));
  } else {
    walk->python.entry_count = cairn_reading_word(walk, keys + 32);
    walk->python.entries = keys + 40 + sizes * (sizes > 0xffff ? 4 : sizes > 0xff ? 2 : 1);
  }
  walk->python.entries += has_hashes ? HASH_BYTES : 0;
  walk->python.entry_bytes = has_hashes ? 16 + HASH_BYTES : 16;
  walk->python.values = values;
  if (walk->python.entry_count > MOST_ENTRIES) walk->python.entry_count = MOST_ENTRIES;
  return 0;
}

// From 3.13, a few counts come before the values that an object keeps apart from their keys.
CAIRN_READER_INLINE __u64 cairn_python_first_value(struct cairn_reading* walk, __u64 values) {
  return values && CAIRN_PYTHON_OFFSET(minor) >= 13 ? values + 8 : values;
}

CAIRN_READER_INLINE void cairn_python_open_dict(struct cairn_reading* walk, __u64 dict) {
  const __u64 values = cairn_python_member(walk, dict, CAIRN_PYTHON_DICT_VALUES);
  cairn_python_open_keys(walk, cairn_python_member(walk, dict, CAIRN_PYTHON_DICT_KEYS),
                         cairn_python_first_value(walk, values));
}

CAIRN_READER_INLINE __u64 cairn_python_value(struct cairn_reading* walk, __u64 index) {
  return cairn_reading_word(
      walk, walk->python.values ? walk->python.values + index * 8
                                : walk->python.entries + index * walk->python.entry_bytes + 8);
}

static long cairn_python_match_key(__u32 index, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  const __u64 key =
      cairn_reading_word(walk, walk->python.entries + index * walk->python.entry_bytes);
  if (!key || cairn_python_member(walk, key, CAIRN_PYTHON_SIZE) != walk->python.wanted_length)
    return walk->has_failed != 0;
  const __u64 mask =
      walk->python.wanted_length < 8 ? (1ULL << walk->python.wanted_length * 8) - 1 : ~0ULL;
  if (cairn_reading_read(walk, key + CAIRN_PYTHON_OFFSET(text_ascii), mask, 1) !=
      walk->python.wanted)
    return 0;
  walk->found = cairn_python_value(walk, index);
  return 1;
}

CAIRN_READER_FUNCTION __u64 cairn_python_find_key(struct cairn_reading* walk, __u64 start,
                                                  __u64 length) {
  if (!walk) return 0;
  walk->python.wanted = start;
  walk->python.wanted_length = length;
  walk->found = 0;
  CAIRN_READER_LOOP((__u32)walk->python.entry_count, cairn_python_match_key, walk);
  return walk->found;
}

// The value of a key in the open dictionary, or zero. The key's length and its first eight letters
// are compared.
CAIRN_READER_INLINE __u64 cairn_python_find(struct cairn_reading* walk, const char* key) {
  const __u64 length = __builtin_strlen(key);
  __u64 start = 0;
  __builtin_memcpy(&start, key, length < 8 ? length : 8);
  return cairn_python_find_key(walk, start, length);
}

// Readies a search of an instance's attributes, which each version keeps in another way.
CAIRN_READER_INLINE void cairn_python_open_attributes(struct cairn_reading* walk, __u64 object) {
  const __u64 minor = CAIRN_PYTHON_OFFSET(minor);
  const __u64 type = cairn_python_member(walk, object, CAIRN_PYTHON_TYPE);
  const __u64 flags = cairn_python_flags(walk, type);
  __u64 dict = 0, values = 0;
  if (minor >= 11 && flags & CAIRN_PYTHON_HAS_MANAGED_DICT) {
    dict = cairn_reading_word(walk, object - CAIRN_PYTHON_OFFSET(managed_dict));
    if (minor == 11) values = cairn_reading_word(walk, object - 32);
    if (minor == 12 && dict & 1) values = dict + 1;
    if (minor >= 13 && !dict && flags & CAIRN_PYTHON_HAS_INLINE_VALUES) {
      values = cairn_python_first_value(
          walk, object + cairn_python_member(walk, type, CAIRN_PYTHON_TYPE_SIZE));
    }
  } else {
    const __s64 offset = cairn_python_member(walk, type, CAIRN_PYTHON_TYPE_DICT_OFFSET);
    if (offset > 0) dict = cairn_reading_word(walk, object + offset);
  }
  if (values) {
    cairn_python_open_keys(walk, cairn_reading_word(walk, type + CAIRN_PYTHON_OFFSET(type_keys)),
                           values);
  } else {
    cairn_python_open_dict(walk, dict);
  }
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
