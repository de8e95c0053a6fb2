// Tells code objects apart, for reader.h. This is freestanding C.
//
// A code object's address is soon used again, and so are those of its strings. So its identity is a
// hash of all that a frame shows of it, taken at the event: its name, its file and its lines. The
// version number that it has from 3.12 will not do, since it starts anew with each interpreter.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/python/objects.h"

// Zero if this is no code object, or cannot be read. A caller is often in its callee's file, whose
// name is then not read again. The description is not whole in that case, and is dropped.
CAIRN_READER_FUNCTION __u64 cairn_python_describe(struct cairn_reading* walk, __u64 code) {
  if (!walk) return 0;
  const __u64 first_line = cairn_reading_part(walk, code + CAIRN_PYTHON_OFFSET(code_first_line), 4);
  const __u64 name = cairn_reading_word(walk, code + CAIRN_PYTHON_OFFSET(code_name));
  const __u64 file = cairn_reading_word(walk, code + CAIRN_PYTHON_OFFSET(code_file));
  const __u64 lines = cairn_reading_word(walk, code + CAIRN_PYTHON_OFFSET(code_lines));
  const __u64 start = walk->used;
  walk->hash = cairn_reading_mix(CAIRN_PYTHON_OFFSET(minor), first_line << 8);
  cairn_reading_put(walk, CAIRN_ENTRY_CODE, CAIRN_PYTHON_OFFSET(minor), first_line, 0);
  cairn_python_put_text(walk, name, CAIRN_READING_NAME_BYTES);
  const __u64 name_hash = walk->hash;
  walk->python.lacks_file = file && file == walk->python.hashed_file;
  if (!walk->python.lacks_file) {
    walk->hash = 0;
    cairn_python_put_text(walk, file, CAIRN_READING_FILE_BYTES);
    walk->python.file_hash = walk->hash;
    walk->python.hashed_file = walk->has_failed ? 0 : file;
  }
  walk->hash = cairn_reading_mix(name_hash, walk->python.file_hash);
  if (walk->has_failed) {
    walk->used = start;
    return 0;
  }
  const __u64 before_lines = walk->used, hash = walk->hash;
  cairn_reading_put_bytes(walk, lines + CAIRN_PYTHON_OFFSET(head) + CAIRN_PYTHON_BYTES,
                          cairn_python_member(walk, lines, CAIRN_PYTHON_SIZE),
                          CAIRN_READING_LINES_BYTES, 1);
  // The program seldom reads its tables of lines, so their pages may be absent.
  if (walk->has_failed) {
    walk->used = before_lines;
    walk->hash = hash;
    cairn_reading_put(walk, CAIRN_ENTRY_TEXT, CAIRN_READING_TEXT_IS_CUT | 1, 0, 0);
  }
  const __u64 identity = walk->hash | 1;
  if (walk->python.lacks_file) {
    walk->used = start;
  } else {
    cairn_reading_settle(walk, start, identity);
  }
  return identity;
}

CAIRN_READER_FUNCTION __u64 cairn_python_identify(struct cairn_reading* walk, __u64 code) {
  if (!walk) return 0;
  // Unless the host watches it, an address means one object only while the thread stands still.
  const __u64 life = walk->code_life ? ~walk->code_life : walk->walks;
  const __u64 key = cairn_reading_mix(cairn_reading_mix(0, life), code);
  struct cairn_reading_identity* known =
      &walk->identities[cairn_reading_mix(0, code) >> 32 & (CAIRN_READING_IDENTITIES - 1)];
  if (known->key == key && cairn_reading_is_described(walk, known->identity))
    return known->identity;
  walk->describing = code;
  __u64 identity = cairn_python_describe(walk, code);
  if (identity && walk->python.lacks_file && !cairn_reading_is_described(walk, identity)) {
    walk->python.hashed_file = walk->has_failed = 0;
    identity = cairn_python_describe(walk, code);
  }
  walk->describing = 0;
  known->key = walk->has_failed ? 0 : key;
  known->identity = identity;
  walk->has_failed = 0;
  return identity;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
