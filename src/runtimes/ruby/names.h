// Names Ruby's methods and blocks as the backtraces of 3.4 do. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/functions.h"

// The offsets that are the same in all versions. The body is that of a sequence of instructions,
// and the entry that of a method.
enum {
  CAIRN_RUBY_SEQUENCE_BODY = 16,
  CAIRN_RUBY_BODY_SIZE = 4,
  CAIRN_RUBY_BODY_INSTRUCTIONS = 8,
  CAIRN_RUBY_BODY_PATH = 64,
  CAIRN_RUBY_BODY_BASE_LABEL = 72,
  CAIRN_RUBY_BODY_LABEL = 80,
  CAIRN_RUBY_ENTRY_DEFINITION = 16,
  CAIRN_RUBY_ENTRY_OWNER = 32,
  CAIRN_RUBY_DEFINITION_NAME = 32,
  CAIRN_RUBY_DEFINITION_SERIAL = 40,
};

enum {
  CAIRN_RUBY_CLASS = 2,
  CAIRN_RUBY_MODULE = 3,
  CAIRN_RUBY_STRING = 5,
  CAIRN_RUBY_ARRAY = 7,
  CAIRN_RUBY_TYPE = 31,
};

// Only the bits in the mask, since the collector changes others.
CAIRN_READER_INLINE __u64 cairn_ruby_flags(struct cairn_reading* walk, __u64 value, __u64 mask) {
  return value > 0xff && value % 8 == 0 ? cairn_reading_read(walk, value, mask, 1) : 0;
}

CAIRN_READER_INLINE __u64 cairn_ruby_element(struct cairn_reading* walk, __u64 array, __u64 index) {
  enum { IS_EMBEDDED = 1 << 13 };
  const __u64 elements = cairn_ruby_flags(walk, array, IS_EMBEDDED)
                             ? array + 16
                             : cairn_reading_word(walk, array + 32);
  return cairn_reading_word(walk, elements + index * 8);
}

// Returns its length, and leaves the address of its bytes in `found`.
CAIRN_READER_FUNCTION __u64 cairn_ruby_open_string(struct cairn_reading* walk, __u64 string) {
  enum { IS_APART = 1 << 13, LENGTH_SHIFT = 14, LENGTH = 31 };
  if (!walk) return 0;
  const __u64 flags =
      cairn_ruby_flags(walk, string, (__u64)CAIRN_RUBY_TYPE | IS_APART | LENGTH << LENGTH_SHIFT);
  if ((flags & CAIRN_RUBY_TYPE) != CAIRN_RUBY_STRING) walk->has_failed = 1;
  if (!(flags & IS_APART) && walk->process.ruby.version == 301) {
    walk->found = string + 16;
    return flags >> LENGTH_SHIFT;
  }
  walk->found = flags & IS_APART ? cairn_reading_word(walk, string + 24) : string + 24;
  return cairn_reading_word(walk, string + 16);
}

CAIRN_READER_INLINE void cairn_ruby_put_string(struct cairn_reading* walk, __u64 string,
                                               __u64 most_bytes) {
  const __u64 length = cairn_ruby_open_string(walk, string);
  cairn_reading_put_text(walk, walk->found, length, most_bytes);
}

CAIRN_READER_FUNCTION __u64 cairn_ruby_string_of_id(struct cairn_reading* walk, __u64 id) {
  // An operator's ID is its own number. All other IDs have four more bits, and so are far larger.
  enum { PAST_OPERATORS = 1024, IDS_IN_ROW = 512, ROWS = 16 };
  if (!walk) return 0;
  const __u64 number = (__u32)(id < PAST_OPERATORS ? id : id >> 4);
  const __u64 rows = cairn_reading_word(walk, walk->process.runtime + ROWS);
  return cairn_ruby_element(walk, cairn_ruby_element(walk, rows, number / IDS_IN_ROW),
                            number % IDS_IN_ROW * 2);
}

// In 3.1, a class's path and a singleton's object are hidden instance variables. No ordinary one
// has a name that starts as theirs do.
static long cairn_ruby_match_variable(__u32 index, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  const __u64 entry = walk->cursor + index * 24ULL;
  const __u64 value = cairn_reading_word(walk, entry + 16);
  const __u64 name = cairn_ruby_string_of_id(walk, cairn_reading_word(walk, entry + 8));
  const __u64 letters = cairn_ruby_flags(walk, name, CAIRN_RUBY_TYPE) == CAIRN_RUBY_STRING &&
                                cairn_ruby_open_string(walk, name) >= 8
                            ? cairn_reading_word(walk, walk->found)
                            : 0;
  if (letters == cairn_reading_letters("__classpath__")) walk->ruby.path = value;
  if (letters == cairn_reading_letters("__attached__")) walk->ruby.attached = value;
  return walk->ruby.path || walk->ruby.attached;
}

// Sets `path` and `attached`, or leaves zeros.
CAIRN_READER_FUNCTION int cairn_ruby_open_class(struct cairn_reading* walk, __u64 owner) {
  enum { MOST_VARIABLES = 8 };
  if (!walk) return 0;
  const struct cairn_ruby_layout* layout = &walk->process.ruby;
  walk->ruby.path = walk->ruby.attached = 0;
  const __u64 flags = cairn_ruby_flags(walk, owner, CAIRN_RUBY_TYPE | layout->singleton_flag);
  const __u64 type = flags & CAIRN_RUBY_TYPE;
  if (type != CAIRN_RUBY_CLASS && type != CAIRN_RUBY_MODULE) return 0;
  if (layout->class_path && type == CAIRN_RUBY_CLASS && flags & layout->singleton_flag) {
    walk->ruby.attached = cairn_reading_word(walk, owner + layout->class_attached);
  } else if (layout->class_path) {
    walk->ruby.path = cairn_reading_word(walk, owner + layout->class_path);
  } else if (layout->version == 301) {
    const __u64 table = cairn_reading_word(walk, cairn_reading_word(walk, owner + 24) + 8);
    const __u64 count = table ? cairn_reading_word(walk, table + 40) : 0;
    if (count) walk->cursor = cairn_reading_word(walk, table + 48);
    CAIRN_READER_LOOP(count < MOST_VARIABLES ? count : (__u64)MOST_VARIABLES,
                      cairn_ruby_match_variable, walk);
  }
  return 0;
}

// Adds "Shop#" or "Shop.", unless the method's class has no lasting name.
CAIRN_READER_INLINE void cairn_ruby_put_owner(struct cairn_reading* walk, __u64 entry) {
  cairn_ruby_open_class(walk, cairn_reading_word(walk, entry + CAIRN_RUBY_ENTRY_OWNER));
  const int is_singleton = walk->ruby.attached != 0;
  if (is_singleton) cairn_ruby_open_class(walk, walk->ruby.attached);
  if (cairn_ruby_flags(walk, walk->ruby.path, CAIRN_RUBY_TYPE) != CAIRN_RUBY_STRING) return;
  const __u64 length = cairn_ruby_open_string(walk, walk->ruby.path);
  const __u64 bytes = walk->found;
  if (cairn_reading_part(walk, bytes, 1) == '#') return;
  cairn_reading_put_text(walk, bytes, length, CAIRN_READING_NAME_BYTES);
  cairn_reading_put_letters(walk, is_singleton ? '.' : '#');
}

// A C function has no body, and code outside all methods has no entry.
CAIRN_READER_FUNCTION __u64 cairn_ruby_describe(struct cairn_reading* walk, __u64 body,
                                                __u64 entry) {
  if (!walk) return 0;
  const __u64 start = cairn_reading_begin_function(walk);
  if (!body) {
    const __u64 definition = cairn_reading_word(walk, entry + CAIRN_RUBY_ENTRY_DEFINITION);
    const __u64 id = cairn_reading_word(walk, definition + CAIRN_RUBY_DEFINITION_NAME);
    cairn_ruby_put_owner(walk, entry);
    cairn_ruby_put_string(walk, cairn_ruby_string_of_id(walk, id), CAIRN_READING_NAME_BYTES);
    cairn_reading_put_letters(walk, 0);
    return cairn_reading_end_function(walk, start);
  }
  const __u64 label = cairn_reading_word(walk, body + CAIRN_RUBY_BODY_LABEL);
  const __u64 base = cairn_reading_word(walk, body + CAIRN_RUBY_BODY_BASE_LABEL);
  __u64 path = cairn_reading_word(walk, body + CAIRN_RUBY_BODY_PATH);
  // The owner goes inside "block in checkout". The label of an `eval` may be "<compiled>" instead.
  if (label != base) {
    const __u64 base_length = cairn_ruby_open_string(walk, base);
    const __u64 length = cairn_ruby_open_string(walk, label);
    if (length > base_length && cairn_reading_part(walk, walk->found, 1) != '<')
      cairn_reading_put_text(walk, walk->found, length - base_length, CAIRN_READING_NAME_BYTES);
  }
  if (entry) cairn_ruby_put_owner(walk, entry);
  cairn_ruby_put_string(walk, base, CAIRN_READING_NAME_BYTES);
  // An array has the path as it was given, and then the absolute one, if there is any.
  if (cairn_ruby_flags(walk, path, CAIRN_RUBY_TYPE) == CAIRN_RUBY_ARRAY) {
    const __u64 absolute = cairn_ruby_element(walk, path, 1);
    path = absolute > 0xff ? absolute : cairn_ruby_element(walk, path, 0);
  }
  cairn_ruby_put_string(walk, path, CAIRN_READING_FILE_BYTES);
  return cairn_reading_end_function(walk, start);
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
