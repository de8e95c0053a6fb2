// Finds a Perl frame's line. The compiler drops the operation that starts the only statement of a
// block, so the current statement may be the one around it. As `caller` does, this looks for the
// dropped one in the tree of operations. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/functions.h"

enum {
  CAIRN_PERL_OP_NEXT = 0,
  CAIRN_PERL_OP_SIBLING = 8,  // The last of them has its parent here.
  CAIRN_PERL_OP_FORMER_TYPE = 24,
  CAIRN_PERL_OP_BITS = 32,
  CAIRN_PERL_OP_FIRST = 40,
  CAIRN_PERL_STATEMENT_LINE = 36,
  CAIRN_PERL_STATEMENT_FILE = 48,
  CAIRN_PERL_STATEMENT_NUMBER = 60,
};

enum { CAIRN_PERL_TYPE = 0x1ff, CAIRN_PERL_HAS_SIBLING = 1 << 14, CAIRN_PERL_HAS_KIDS = 4 << 16 };

CAIRN_READER_INLINE __u64 cairn_perl_bits(struct cairn_reading* walk, __u64 op) {
  return cairn_reading_part(walk, op + CAIRN_PERL_OP_BITS, 4);
}

// Under the debugger, statements start with the next type.
CAIRN_READER_INLINE int cairn_perl_is_statement(struct cairn_reading* walk, __u64 op) {
  return (cairn_perl_bits(walk, op) & CAIRN_PERL_TYPE) - walk->process.perl.nextstate <= 1;
}

// The low bit of the cursor says that its children have been searched.
static long cairn_perl_search_tree(__u32 round, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  struct cairn_perl_state* perl = &walk->perl;
  (void)round;
  const __u64 op = walk->cursor & ~1ULL, bits = cairn_perl_bits(walk, op);
  const __u64 type = bits & CAIRN_PERL_TYPE;
  __u64* statement = &perl->statements[perl->depth & (CAIRN_PERL_TREE_DEPTH - 1)];
  if (walk->has_failed) return 1;
  if (op == walk->cursor) {
    if (!type &&
        cairn_reading_word(walk, op + CAIRN_PERL_OP_FORMER_TYPE) == walk->process.perl.nextstate)
      *statement = op;
    if (perl->seeks_next ? cairn_reading_word(walk, op + CAIRN_PERL_OP_NEXT) == perl->sought &&
                               type != walk->process.perl.scope
                         : op == perl->sought) {
      walk->found = *statement;
      return 1;
    }
    if (bits & CAIRN_PERL_HAS_KIDS) {
      walk->cursor = cairn_reading_word(walk, op + CAIRN_PERL_OP_FIRST);
      perl->statements[++perl->depth & (CAIRN_PERL_TREE_DEPTH - 1)] = *statement;
      return perl->depth == CAIRN_PERL_TREE_DEPTH;
    }
  }
  if (!perl->depth) return 1;
  const __u64 is_last = (bits & CAIRN_PERL_HAS_SIBLING) == 0;
  walk->cursor = cairn_reading_word(walk, op + CAIRN_PERL_OP_SIBLING) | is_last;
  perl->depth -= is_last;
  return 0;
}

// For the frame in hand. A statement's number and line tell it from a later one at its address.
CAIRN_READER_FUNCTION __u64 cairn_perl_line(struct cairn_reading* walk) {
  enum { MOST_OPERATIONS = 2048 };
  if (!walk) return 0;
  struct cairn_perl_state* perl = &walk->perl;
  const __u64 statement = perl->statement;
  const __u64 line = cairn_reading_part(walk, statement + CAIRN_PERL_STATEMENT_LINE, 4);
  const __u64 number = cairn_reading_part(walk, statement + CAIRN_PERL_STATEMENT_NUMBER, 4);
  if (!perl->sought || !(cairn_perl_bits(walk, statement) & CAIRN_PERL_HAS_SIBLING)) return line;
  const __u64 key = cairn_reading_mix(
      cairn_reading_mix(cairn_reading_mix(cairn_reading_lasting_key(walk), statement),
                        number << 32 | line),
      perl->sought + perl->seeks_next);
  if (cairn_reading_note(walk, key)->key == key) return cairn_reading_note(walk, key)->line;
  if (walk->has_failed) return 0;
  walk->cursor = cairn_reading_word(walk, statement + CAIRN_PERL_OP_SIBLING);
  walk->found = perl->statements[0] = statement;
  perl->depth = 0;
  CAIRN_READER_LOOP(MOST_OPERATIONS, cairn_perl_search_tree, walk);
  const __u64 closest = cairn_reading_part(walk, walk->found + CAIRN_PERL_STATEMENT_LINE, 4);
  cairn_reading_keep(walk, key, 0, closest);
  walk->has_failed = 0;
  return closest;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
