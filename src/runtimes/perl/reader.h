// Reads Perl's frames. Each block, loop and call has a context, and those lie in a list of stacks,
// which gets a new one for a sort, a tie or a signal. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/perl/lines.h"
#include "runtimes/reading/thread_locals.h"

enum {
  CAIRN_PERL_OPERATION = 8,
  CAIRN_PERL_STATEMENT = 208,
  CAIRN_PERL_VALUES = 216,
  CAIRN_PERL_STACK = 224,
  CAIRN_PERL_STACK_VALUES = 0,
  CAIRN_PERL_STACK_CONTEXTS = 8,
  CAIRN_PERL_STACK_PREVIOUS = 16,
  CAIRN_PERL_STACK_INDEX = 32,
  CAIRN_PERL_STACK_LAST_CALL = 40,
  CAIRN_PERL_STACK_KIND = 44,
  CAIRN_PERL_CONTEXT_STATEMENT = 16,
  CAIRN_PERL_CONTEXT_RETURN = 48,
  CAIRN_PERL_CONTEXT_SUB = 72,
  CAIRN_PERL_CONTEXT_BYTES = 104,
  // Of any value, and then of the bodies of a sub, a glob and a package.
  CAIRN_PERL_VALUE_FLAGS = 12,
  CAIRN_PERL_VALUE_DATA = 16,
  CAIRN_PERL_SUB_PACKAGE = 32,
  CAIRN_PERL_SUB_GLOB = 56,
  CAIRN_PERL_SUB_FILE = 64,
  CAIRN_PERL_SUB_FLAGS = 92,
  CAIRN_PERL_SUB_DEPTH = 96,
  CAIRN_PERL_GLOB_NAME = 32,
  CAIRN_PERL_GLOB_PACKAGE = 40,
  CAIRN_PERL_PACKAGE_NAME = 32,
  CAIRN_PERL_PACKAGE_NAME_COUNT = 60,
};

// The kinds of contexts, and then the bits that go with some of them.
enum {
  CAIRN_PERL_OF_SORT = 0,
  CAIRN_PERL_OF_BLOCK = 2,
  CAIRN_PERL_OF_SUB = 9,
  CAIRN_PERL_OF_EVAL = 11,
  CAIRN_PERL_OF_DEFER = 13,
  CAIRN_PERL_KIND = 15,
  CAIRN_PERL_IS_MULTICALL = 0x10,
  CAIRN_PERL_IS_IN_PATTERN = 0x40,
  CAIRN_PERL_IS_EVAL_BLOCK = 0x40,
  CAIRN_PERL_IS_HIDDEN = 0x80,  // A `try`, or code in a pattern that stands in its sub.
};

CAIRN_READER_FUNCTION int cairn_perl_is_interpreter(struct cairn_reading* walk, __u64 perl) {
  enum { IS_ARRAY = 11 };
  if (!walk) return 0;
  const __u64 values = cairn_reading_word(walk, perl + CAIRN_PERL_VALUES);
  const __u64 stack = cairn_reading_word(walk, perl + CAIRN_PERL_STACK);
  return cairn_local_is_pointer(values) && cairn_local_is_pointer(stack) &&
         cairn_reading_word(walk, stack + CAIRN_PERL_STACK_VALUES) == values &&
         cairn_reading_part(walk, values + CAIRN_PERL_VALUE_FLAGS, 1) == IS_ARRAY;
}

CAIRN_LOCAL_SEARCH(cairn_perl_find_interpreter, cairn_perl_is_interpreter)

CAIRN_READER_INLINE void cairn_perl_put_key(struct cairn_reading* walk, __u64 key) {
  cairn_reading_put_text(walk, key + 8, cairn_reading_part(walk, key + 4, 4),
                         CAIRN_READING_NAME_BYTES);
}

static long cairn_perl_find_zero(__u32 round, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  (void)round;
  // The bytes before the text are made to look like letters.
  const __u64 before = (1ULL << walk->cursor % 8 * 8) - 1;
  const __u64 word = cairn_reading_word(walk, walk->cursor & ~7ULL) | before;
  const __u64 zeros = (word - 0x0101010101010101) & ~word & 0x8080808080808080;
  // This counts the bytes below the lowest of those bits, or all eight.
  const __u64 letters = (((zeros - 1) & ~zeros) >> 7 & 0x0101010101010101) * 0x0101010101010101;
  walk->cursor = (walk->cursor & ~7ULL) + (letters >> 56);
  return zeros != 0;
}

CAIRN_READER_INLINE void cairn_perl_put_file(struct cairn_reading* walk, __u64 text) {
  walk->cursor = text;
  if (text) CAIRN_READER_LOOP(CAIRN_READING_FILE_BYTES / 8 + 1, cairn_perl_find_zero, walk);
  text ? cairn_reading_put_text(walk, text, walk->cursor - text, CAIRN_READING_FILE_BYTES)
       : cairn_reading_put_letters(walk, 0);
}

CAIRN_READER_INLINE void cairn_perl_put_package(struct cairn_reading* walk, __u64 package) {
  enum { HAS_NAME = 1 << 25 };
  __u64 name = 0;
  if (package && cairn_reading_part(walk, package + CAIRN_PERL_VALUE_FLAGS, 4) & HAS_NAME) {
    const __u64 body = cairn_reading_word(walk, package);
    name = cairn_reading_word(walk, body + CAIRN_PERL_PACKAGE_NAME);
    if (name && cairn_reading_part(walk, body + CAIRN_PERL_PACKAGE_NAME_COUNT, 4))
      name = cairn_reading_word(walk, name);
  }
  name ? cairn_perl_put_key(walk, name) : cairn_reading_put_literal(walk, "__ANON__");
  cairn_reading_put_literal(walk, "::");
}

CAIRN_READER_FUNCTION __u64 cairn_perl_identify_sub(struct cairn_reading* walk, __u64 sub) {
  enum { IS_LEXICAL = 1 << 16, HAS_NO_GLOB = 1 << 15 };
  if (!walk) return 0;
  const __u64 key = cairn_reading_brief_key(walk, sub);
  if (cairn_reading_is_noted(walk, key)) return cairn_reading_note(walk, key)->identity;
  const __u64 body = cairn_reading_word(walk, sub);
  const __u64 flags = cairn_reading_part(walk, body + CAIRN_PERL_SUB_FLAGS, 4);
  const __u64 file = cairn_reading_word(walk, body + CAIRN_PERL_SUB_FILE);
  __u64 name = cairn_reading_word(walk, body + CAIRN_PERL_SUB_GLOB);
  __u64 package = cairn_reading_word(walk, body + CAIRN_PERL_SUB_PACKAGE);
  if (name && !(flags & HAS_NO_GLOB)) {
    const __u64 glob = cairn_reading_word(walk, name);
    name = cairn_reading_word(walk, glob + CAIRN_PERL_GLOB_NAME);
    package = cairn_reading_word(walk, glob + CAIRN_PERL_GLOB_PACKAGE);
  }
  const __u64 start = cairn_reading_begin_function(walk);
  if (!(flags & IS_LEXICAL)) cairn_perl_put_package(walk, package);
  name ? cairn_perl_put_key(walk, name) : cairn_reading_put_literal(walk, "__ANON__");
  cairn_perl_put_file(walk, file);
  const __u64 identity = cairn_reading_end_function(walk, start);
  cairn_reading_keep(walk, key, identity, 0);
  return identity;
}

// For code that is in no sub.
CAIRN_READER_FUNCTION __u64 cairn_perl_identify_code(struct cairn_reading* walk, __u64 letters) {
  if (!walk) return 0;
  __u64 file = cairn_reading_word(walk, walk->perl.statement + CAIRN_PERL_STATEMENT_FILE);
  // Without threads, that is a glob, whose scalar has the text.
  if (file && !walk->process.perl.has_threads) {
    const __u64 slots = cairn_reading_word(walk, file + CAIRN_PERL_VALUE_DATA);
    file = cairn_reading_word(walk, cairn_reading_word(walk, slots) + CAIRN_PERL_VALUE_DATA);
  }
  const __u64 start = cairn_reading_begin_function(walk);
  cairn_reading_put_letters(walk, letters);
  cairn_perl_put_file(walk, file);
  return cairn_reading_end_function(walk, start);
}

CAIRN_READER_INLINE void cairn_perl_put_frame(struct cairn_reading* walk, __u64 identity) {
  const __u64 line = cairn_perl_line(walk);
  if (!walk->has_failed) cairn_reading_put(walk, CAIRN_ENTRY_FRAME, 0, line, identity);
}

CAIRN_READER_INLINE void cairn_perl_open_stack(struct cairn_reading* walk, __u64 stack) {
  walk->perl.stack = stack;
  walk->perl.contexts = cairn_reading_word(walk, stack + CAIRN_PERL_STACK_CONTEXTS);
  walk->perl.index = (__s32)cairn_reading_part(walk, stack + CAIRN_PERL_STACK_INDEX, 4);
  walk->perl.last_call = (__s32)cairn_reading_part(walk, stack + CAIRN_PERL_STACK_LAST_CALL, 4);
}

// The main program is running if its block is the first context. BEGIN and END come without that.
CAIRN_READER_INLINE int cairn_perl_leave_stack(struct cairn_reading* walk) {
  const __u64 stack = walk->perl.stack;
  const __u64 previous = cairn_reading_word(walk, stack + CAIRN_PERL_STACK_PREVIOUS);
  if (previous) {
    cairn_perl_open_stack(walk, previous);
    return CAIRN_READING_GOES_ON;
  }
  if ((__s32)cairn_reading_part(walk, stack + CAIRN_PERL_STACK_INDEX, 4) >= 0 &&
      (cairn_reading_part(walk, walk->perl.contexts, 1) & CAIRN_PERL_KIND) == CAIRN_PERL_OF_BLOCK) {
    cairn_perl_put_frame(walk, cairn_perl_identify_code(walk, cairn_reading_letters("(main)")));
    cairn_reading_put(walk, CAIRN_ENTRY_RUN, 0, 0, 0);
  }
  return CAIRN_READING_IS_DONE;
}

CAIRN_READER_INLINE int cairn_perl_is_leaving(struct cairn_reading* walk) {
  const __u64 op = walk->perl.operation;
  const __u64 type = op ? cairn_perl_bits(walk, op) & CAIRN_PERL_TYPE : 0;
  int is_leaving = 0;
  for (int i = 0; i < 5; i++) is_leaving |= type == walk->process.perl.leaves[i];
  return is_leaving;
}

// Whether the call that pushes this sub's context is still under way. The context may then have
// the sub of an earlier call. In a recursion the same call can be one of the sub's own.
CAIRN_READER_INLINE int cairn_perl_is_entering(struct cairn_reading* walk, __u64 sub, __u64 caller,
                                               __u64 returns_to) {
  const struct cairn_perl_state* perl = &walk->perl;
  if (!perl->is_innermost || perl->statement != caller) return 0;
  if (!perl->operation ||
      cairn_reading_word(walk, perl->operation + CAIRN_PERL_OP_NEXT) != returns_to)
    return 0;
  const __u64 depth =
      cairn_reading_part(walk, cairn_reading_word(walk, sub) + CAIRN_PERL_SUB_DEPTH, 4);
  walk->has_failed = 0;
  return depth < 2;
}

// For a context that returns nowhere. So does the last call in the block of a sort, a `defer` or a
// pattern. C may also put an `eval` around a call, and a string has no loop while it is compiled.
CAIRN_READER_FUNCTION int cairn_perl_is_called_by_c(struct cairn_reading* walk, __s64 index,
                                                    __u64 type) {
  if (!walk) return 0;
  if ((type & CAIRN_PERL_KIND) == CAIRN_PERL_OF_EVAL)
    return !(type & CAIRN_PERL_IS_EVAL_BLOCK) &&
           cairn_perl_is_statement(walk, walk->perl.statement);
  if (index == 0 || type & CAIRN_PERL_IS_MULTICALL) return 1;
  const __u64 below =
      cairn_reading_part(walk, walk->perl.contexts + (index - 1) * CAIRN_PERL_CONTEXT_BYTES, 1);
  return (below & CAIRN_PERL_KIND) != CAIRN_PERL_OF_SORT &&
         (below & CAIRN_PERL_KIND) != CAIRN_PERL_OF_DEFER &&
         ((below & CAIRN_PERL_KIND) != CAIRN_PERL_OF_SUB || !(below & CAIRN_PERL_IS_IN_PATTERN));
}

CAIRN_READER_FUNCTION int cairn_perl_visit_context(struct cairn_reading* walk) {
  enum { STACK_OF_SORT = 3 };
  if (!walk) return CAIRN_READING_IS_STUCK;
  struct cairn_perl_state* perl = &walk->perl;
  if (perl->index < 0) return cairn_perl_leave_stack(walk);
  const __s64 index = perl->index--;
  const __u64 context = perl->contexts + index * CAIRN_PERL_CONTEXT_BYTES;
  const __u64 type = cairn_reading_part(walk, context, 1), kind = type & CAIRN_PERL_KIND;
  if (kind == CAIRN_PERL_OF_DEFER ||
      (kind == CAIRN_PERL_OF_SORT && index == 0 &&
       cairn_reading_part(walk, perl->stack + CAIRN_PERL_STACK_KIND, 4) == STACK_OF_SORT)) {
    cairn_reading_put(walk, CAIRN_ENTRY_RUN, 0, 0, 0);
  }
  if (kind < CAIRN_PERL_OF_SUB || kind > CAIRN_PERL_OF_EVAL) return CAIRN_READING_GOES_ON;
  const int is_eval = kind == CAIRN_PERL_OF_EVAL;
  if (is_eval && type & CAIRN_PERL_IS_HIDDEN) return CAIRN_READING_GOES_ON;
  const __u64 caller = cairn_reading_word(walk, context + CAIRN_PERL_CONTEXT_STATEMENT);
  const __u64 returns_to = cairn_reading_word(walk, context + CAIRN_PERL_CONTEXT_RETURN);
  const __u64 sub = cairn_reading_word(walk, context + CAIRN_PERL_CONTEXT_SUB);
  // It is being pushed or popped.
  if (index > perl->last_call) {
    if (cairn_perl_is_leaving(walk)) perl->statement = caller, perl->sought = 0;
    return CAIRN_READING_GOES_ON;
  }
  if (!is_eval && cairn_perl_is_entering(walk, sub, caller, returns_to))
    return CAIRN_READING_GOES_ON;
  const int starts_run = !returns_to && cairn_perl_is_called_by_c(walk, index, type);
  if (!(type & CAIRN_PERL_IS_HIDDEN)) {
    cairn_perl_put_frame(walk, is_eval
                                   ? cairn_perl_identify_code(walk, cairn_reading_letters("(eval)"))
                                   : cairn_perl_identify_sub(walk, sub));
    perl->statement = caller;
    perl->sought = returns_to;
    perl->seeks_next = 1;
    perl->is_innermost = 0;
  }
  if (starts_run) cairn_reading_put(walk, CAIRN_ENTRY_RUN, 0, 0, 0);
  return CAIRN_READING_GOES_ON;
}

CAIRN_READING_FRAMES(cairn_perl_read_frames, cairn_perl_visit_context)

CAIRN_READER_INLINE void cairn_perl_read_thread(struct cairn_reading* walk) {
  const struct cairn_perl_layout* layout = &walk->process.perl;
  struct cairn_perl_state* perl = &walk->perl;
  __u64 variable = walk->is_first_thread ? walk->process.runtime : 0;
  if (layout->has_threads) {
    variable = cairn_perl_find_interpreter(walk);
    if (variable) variable += CAIRN_PERL_STACK;
  }
  const __u64 stack = walk->found_thread = variable ? cairn_reading_word(walk, variable) : 0;
  if (!stack) return;
  const __u64 interpreter = variable - CAIRN_PERL_STACK;
  perl->statement =
      cairn_reading_word(walk, layout->has_threads ? interpreter + CAIRN_PERL_STATEMENT
                                                   : variable + layout->statement);
  perl->sought = perl->operation =
      cairn_reading_word(walk, layout->has_threads ? interpreter + CAIRN_PERL_OPERATION
                                                   : variable + layout->operation);
  // A sub's first operation is about to make itself the current statement.
  if (perl->operation && cairn_perl_is_statement(walk, perl->operation))
    perl->statement = perl->operation;
  // While a file is compiled, the operation can be one that has been freed.
  if (walk->has_failed) perl->sought = perl->operation = walk->has_failed = 0;
  perl->seeks_next = 0;
  perl->is_innermost = 1;
  cairn_perl_open_stack(walk, stack);
  cairn_perl_read_frames(walk);
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
