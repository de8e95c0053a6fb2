// Tells code objects apart, for reader.h. This is freestanding C.
//
// A code object's address is soon used again, and so are those of its strings. So its identity is a
// hash of all that a frame shows of it, taken at the event: its name, its file and its lines. The
// version number that it has from 3.12 will not do, since it starts anew with each interpreter.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/python/objects.h"

// The two places in which an identity may be noted as described.
CAIRN_READER_INLINE __u64 cairn_python_places(__u64 identity) {
  return identity >> 32 & (CAIRN_PYTHON_DESCRIBED - 2);
}

CAIRN_READER_INLINE int cairn_python_is_described(struct cairn_python_walk* walk, __u64 identity) {
  const __u64* places = &walk->described[cairn_python_places(identity)];
  return places[0] == identity + walk->losses || places[1] == identity + walk->losses;
}

// Keeps the description that was written from `start` on, if it is needed and fits.
CAIRN_READER_INLINE void cairn_python_settle(struct cairn_python_walk* walk, __u64 start,
                                             __u64 identity) {
  const __u64 most = CAIRN_PYTHON_MOST_WORDS * 7 / 12;  // The rest is for the frames themselves.
  const __u64 words = walk->described_words + walk->used - start;
  if (cairn_python_is_described(walk, identity) || words > most || cairn_python_is_full(walk)) {
    walk->used = start;
    return;
  }
  __u64 index = cairn_python_places(identity);
  if (walk->described[index]) index += !walk->described[index + 1] || walk->walks & 1;
  walk->described[CAIRN_READER_BOUNDED(index, (__u64)CAIRN_PYTHON_DESCRIBED - 1)] =
      identity + walk->losses;
  walk->described_words = words;
  __u64* entry = cairn_python_at(walk, start);
  entry[0] |= index << 16;
  entry[1] = identity;
}

// Zero if this is no code object, or cannot be read. A caller is often in its callee's file, whose
// name is then not read again. The description is not whole in that case, and is dropped.
CAIRN_READER_FUNCTION __u64 cairn_python_describe(struct cairn_python_walk* walk, __u64 code) {
  if (!walk) return 0;
  const __u64 first_line = cairn_python_part(walk, code + CAIRN_PYTHON_OFFSET(code_first_line), 4);
  const __u64 name = cairn_python_word(walk, code + CAIRN_PYTHON_OFFSET(code_name));
  const __u64 file = cairn_python_word(walk, code + CAIRN_PYTHON_OFFSET(code_file));
  const __u64 lines = cairn_python_word(walk, code + CAIRN_PYTHON_OFFSET(code_lines));
  const __u64 start = walk->used;
  walk->hash = cairn_python_mix(CAIRN_PYTHON_OFFSET(minor), first_line << 8);
  cairn_python_put(walk, CAIRN_PYTHON_CODE, CAIRN_PYTHON_OFFSET(minor), first_line, 0);
  cairn_python_put_text(walk, name, CAIRN_PYTHON_NAME_BYTES);
  const __u64 name_hash = walk->hash;
  walk->lacks_file = file && file == walk->hashed_file;
  if (!walk->lacks_file) {
    walk->hash = 0;
    cairn_python_put_text(walk, file, CAIRN_PYTHON_FILE_BYTES);
    walk->file_hash = walk->hash;
    walk->hashed_file = walk->has_failed ? 0 : file;
  }
  walk->hash = cairn_python_mix(name_hash, walk->file_hash);
  if (walk->has_failed) {
    walk->used = start;
    return 0;
  }
  const __u64 before_lines = walk->used, hash = walk->hash;
  cairn_python_put_bytes(walk, lines + CAIRN_PYTHON_OFFSET(head) + CAIRN_PYTHON_BYTES,
                         cairn_python_member(walk, lines, CAIRN_PYTHON_SIZE),
                         CAIRN_PYTHON_LINES_BYTES, 1);
  // The program seldom reads its tables of lines, so their pages may be absent.
  if (walk->has_failed) {
    walk->used = before_lines;
    walk->hash = hash;
    cairn_python_put(walk, CAIRN_PYTHON_TEXT, CAIRN_PYTHON_TEXT_IS_CUT | 1, 0, 0);
  }
  const __u64 identity = walk->hash | 1;
  if (walk->lacks_file) {
    walk->used = start;
  } else {
    cairn_python_settle(walk, start, identity);
  }
  return identity;
}

CAIRN_READER_FUNCTION __u64 cairn_python_identify(struct cairn_python_walk* walk, __u64 code) {
  if (!walk) return 0;
  // Unless the host watches it, an address means one object only while the thread stands still.
  const __u64 life = walk->code_life ? ~walk->code_life : walk->walks;
  const __u64 key = cairn_python_mix(cairn_python_mix(0, life), code);
  struct cairn_python_identity* known =
      &walk->identities[cairn_python_mix(0, code) >> 32 & (CAIRN_PYTHON_IDENTITIES - 1)];
  if (known->key == key && cairn_python_is_described(walk, known->identity)) return known->identity;
  walk->describing = code;
  __u64 identity = cairn_python_describe(walk, code);
  if (identity && walk->lacks_file && !cairn_python_is_described(walk, identity)) {
    walk->hashed_file = walk->has_failed = 0;
    identity = cairn_python_describe(walk, code);
  }
  walk->describing = 0;
  known->key = walk->has_failed ? 0 : key;
  known->identity = identity;
  walk->has_failed = 0;
  return identity;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
