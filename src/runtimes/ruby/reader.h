// Reads Ruby's frames, which lie in an array for each fiber. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/thread_locals.h"
#include "runtimes/ruby/names.h"

// The context is a fiber's. A frame's environment has its flags, and below those the outer
// environment and the method's entry.
enum {
  CAIRN_RUBY_CONTEXT_STACK = 0,
  CAIRN_RUBY_CONTEXT_WORDS = 8,
  CAIRN_RUBY_CONTEXT_FRAME = 16,
  CAIRN_RUBY_CONTEXT_JUMP_BUFFER = 24,  // Each run of the loop has one on the native stack.
  CAIRN_RUBY_CONTEXT_THREAD = 48,
  CAIRN_RUBY_FRAME_PC = 0,
  CAIRN_RUBY_FRAME_SEQUENCE = 16,
  CAIRN_RUBY_FRAME_ENVIRONMENT = 32,
};

enum {
  CAIRN_RUBY_IS_LOCAL = 2,
  CAIRN_RUBY_CALLED_FROM_C = 0x20,
  CAIRN_RUBY_KIND = 0x7fff0001,
  CAIRN_RUBY_OF_METHOD = 0x11110001,
  CAIRN_RUBY_OF_FILE = 0x44440001,
  CAIRN_RUBY_OF_C_METHOD = 0x55550001,
  CAIRN_RUBY_OF_C_BLOCK = 0x66660001,
  CAIRN_RUBY_OF_RESCUE = 0x78880001,
  CAIRN_RUBY_OF_NOTHING = 0x79990001,
};

CAIRN_READER_FUNCTION int cairn_ruby_is_context(struct cairn_reading* walk, __u64 context) {
  if (!walk) return 0;
  const __u64 thread = cairn_reading_word(walk, context + CAIRN_RUBY_CONTEXT_THREAD);
  const __u64 stack = cairn_reading_word(walk, context + CAIRN_RUBY_CONTEXT_STACK);
  const __u64 words = cairn_reading_word(walk, context + CAIRN_RUBY_CONTEXT_WORDS);
  // A thread and its context point at each other, but the thread starts with two pointers.
  return cairn_local_is_pointer(thread) && words < stack / 16 &&
         cairn_reading_word(walk, thread + walk->process.ruby.thread_context) == context;
}

CAIRN_LOCAL_SEARCH(cairn_ruby_find_context, cairn_ruby_is_context)

static long cairn_ruby_go_outwards(__u32 round, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  (void)round;
  if (cairn_reading_read(walk, walk->cursor, CAIRN_RUBY_IS_LOCAL, 1) || walk->has_failed) return 1;
  walk->cursor = cairn_reading_read(walk, walk->cursor - 8, ~3ULL, 1);
  return 0;
}

// The entry of the method in which the code stands, or zero.
CAIRN_READER_FUNCTION __u64 cairn_ruby_find_entry(struct cairn_reading* walk, __u64 environment) {
  enum { MOST_NESTING = 256, MEMO_KIND = 0xf01f, IS_ENTRY = 0x601a, IS_SPECIALS = 0x201a };
  if (!walk) return 0;
  walk->cursor = environment;
  if (!cairn_reading_read(walk, environment, CAIRN_RUBY_IS_LOCAL, 1))
    CAIRN_READER_LOOP(MOST_NESTING, cairn_ruby_go_outwards, walk);
  __u64 entry = cairn_reading_word(walk, walk->cursor - 16);
  // Once a frame has set $~ or $_, their record stands in between.
  if (cairn_ruby_flags(walk, entry, MEMO_KIND) == IS_SPECIALS)
    entry = cairn_reading_word(walk, entry + 8);
  return cairn_ruby_flags(walk, entry, MEMO_KIND) == IS_ENTRY ? entry : 0;
}

CAIRN_READER_INLINE __u64 cairn_ruby_count_bits(__u64 word) {
  word -= word >> 1 & 0x5555555555555555;
  word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
  return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

// How many rows of the table of lines start at or before a position. The first 54 positions have
// that count itself. Each further 512 have a bit for each row's start, and counts for each word.
CAIRN_READER_INLINE __u64 cairn_ruby_count_rows(struct cairn_reading* walk, __u64 index,
                                                __u64 position) {
  enum { DIRECT = 54, DIRECT_BYTES = 48, BLOCK = 512, BLOCK_BYTES = 80 };
  if (position < DIRECT)
    return cairn_reading_word(walk, index + position / 9 * 8) >> position % 9 * 7 & 0x7f;
  const __u64 block = index + DIRECT_BYTES + (position - DIRECT) / BLOCK * BLOCK_BYTES;
  const __u64 bit = (position - DIRECT) % BLOCK, word = bit / 64;
  return cairn_reading_part(walk, block, 4) +
         (word ? cairn_reading_word(walk, block + 8) >> (word - 1) * 9 & 0x1ff : 0) +
         cairn_ruby_count_bits(cairn_reading_word(walk, block + 16 + word * 8) << (63 - bit % 64));
}

// Zero if it is not known. YJIT leaves another frame's pc in a new one, until that makes a call.
CAIRN_READER_FUNCTION __u64 cairn_ruby_line(struct cairn_reading* walk, __u64 body, __u64 pc) {
  enum { ROW_BYTES = 12 };
  if (!walk) return 0;
  const __u64 position = (pc - cairn_reading_word(walk, body + CAIRN_RUBY_BODY_INSTRUCTIONS)) / 8;
  if (position > cairn_reading_part(walk, body + CAIRN_RUBY_BODY_SIZE, 4)) return 0;
  const __u64 table = body + walk->process.ruby.body_lines;
  const __u64 rows = cairn_reading_word(walk, table);
  const __u64 count = cairn_reading_part(walk, table + 16, 4);
  // The pc is past the instruction that runs.
  const __u64 row = count > 1 ? cairn_ruby_count_rows(walk, cairn_reading_word(walk, table + 24),
                                                      position ? position - 1 : 0)
                              : count;
  return row - 1 < count ? cairn_reading_part(walk, rows + (row - 1) * ROW_BYTES, 4) : 0;
}

// A method's definition has a number that is never used again. A block has nothing of the kind.
CAIRN_READER_INLINE __u64 cairn_ruby_key(struct cairn_reading* walk, __u64 kind, __u64 entry,
                                         __u64 sequence, __u64 pc) {
  __u64 key = cairn_reading_brief_key(walk, entry);
  if (entry && (kind == CAIRN_RUBY_OF_METHOD || kind == CAIRN_RUBY_OF_C_METHOD)) {
    const __u64 owner = cairn_reading_word(walk, entry + CAIRN_RUBY_ENTRY_OWNER);
    const __u64 definition = cairn_reading_word(walk, entry + CAIRN_RUBY_ENTRY_DEFINITION);
    key = cairn_reading_mix(cairn_reading_mix(cairn_reading_lasting_key(walk), owner),
                            cairn_reading_word(walk, definition + CAIRN_RUBY_DEFINITION_SERIAL));
  }
  return cairn_reading_mix(cairn_reading_mix(key, sequence), pc);
}

CAIRN_READER_FUNCTION int cairn_ruby_visit_frame(struct cairn_reading* walk) {
  if (!walk) return CAIRN_READING_IS_STUCK;
  const __u64 frame = walk->frame;
  if (frame >= walk->ruby.end) return CAIRN_READING_IS_DONE;
  walk->frame += walk->process.ruby.frame_bytes;
  __u64 pc = cairn_reading_word(walk, frame + CAIRN_RUBY_FRAME_PC);
  __u64 sequence = cairn_reading_word(walk, frame + CAIRN_RUBY_FRAME_SEQUENCE);
  const __u64 environment = cairn_reading_word(walk, frame + CAIRN_RUBY_FRAME_ENVIRONMENT);
  const __u64 flags =
      cairn_reading_read(walk, environment, CAIRN_RUBY_KIND | CAIRN_RUBY_CALLED_FROM_C, 1);
  const __u64 kind = flags & CAIRN_RUBY_KIND;
  if (kind == CAIRN_RUBY_OF_C_BLOCK || kind == CAIRN_RUBY_OF_NOTHING) return CAIRN_READING_GOES_ON;
  if (kind == CAIRN_RUBY_OF_C_METHOD) pc = sequence = 0;
  const __u64 entry = cairn_ruby_find_entry(walk, environment);
  if (kind < CAIRN_RUBY_OF_METHOD || !(sequence || entry)) return CAIRN_READING_IS_STUCK;
  const __u64 key = cairn_ruby_key(walk, kind, entry, sequence, pc);
  if (!cairn_reading_is_noted(walk, key)) {
    const __u64 body = sequence ? cairn_reading_word(walk, sequence + CAIRN_RUBY_SEQUENCE_BODY) : 0;
    // An extension is started under a frame that no loop ever runs.
    if (kind == CAIRN_RUBY_OF_FILE &&
        (!pc || pc == cairn_reading_word(walk, body + CAIRN_RUBY_BODY_INSTRUCTIONS)))
      return CAIRN_READING_GOES_ON;
    const __u64 line = body ? cairn_ruby_line(walk, body, pc) : 0;
    cairn_reading_keep(walk, key, cairn_ruby_describe(walk, body, entry), line);
  }
  if (walk->has_failed) return CAIRN_READING_IS_STUCK;
  const struct cairn_reading_identity* note = cairn_reading_note(walk, key);
  const __u64 line = walk->ruby.rescued_line ? walk->ruby.rescued_line : note->line;
  // From 3.4, backtraces show a `rescue` as a line of the code around it.
  const int is_part = kind == CAIRN_RUBY_OF_RESCUE && walk->process.ruby.version >= 304;
  walk->ruby.rescued_line = is_part ? line : 0;
  if (!is_part) cairn_reading_put(walk, CAIRN_ENTRY_FRAME, 0, line, note->identity);
  if (sequence && flags & CAIRN_RUBY_CALLED_FROM_C)
    cairn_reading_put(walk, CAIRN_ENTRY_RUN, 0, 0, 0);
  return CAIRN_READING_GOES_ON;
}

// The YJIT of 3.1 links a frame before it fills that, which has an earlier call's words meanwhile.
// It keeps the context in r12, and in r13 the frame of the method whose code it runs.
static long cairn_ruby_find_filling(__u32 round, struct cairn_reading** state) {
  const __u32 stores_sequence = 0x10458949;  // `mov [r13+16], rax`
  struct cairn_reading* walk = *state;
  const __u64 at = walk->registers.pc + round, bits = at % 8 * 8;
  const __u64 low = cairn_reading_word(walk, at & ~7ULL);
  const __u64 high = cairn_reading_word(walk, (at & ~7ULL) + 8);
  walk->found = (__u32)(low >> bits | high << 1 << (63 - bits)) == stores_sequence;
  return walk->found != 0;
}

CAIRN_READER_INLINE int cairn_ruby_may_be_unfilled(struct cairn_reading* walk, __u64 context) {
  enum { BYTES_OF_FILLING = 56 };
  if (walk->process.ruby.version != 301 || walk->registers.r12 != context) return 0;
  walk->found = walk->registers.r13 != walk->frame;
  if (!walk->found) CAIRN_READER_LOOP(BYTES_OF_FILLING, cairn_ruby_find_filling, walk);
  walk->has_failed = 0;
  return walk->found != 0;
}

CAIRN_READING_FRAMES(cairn_ruby_read_frames, cairn_ruby_visit_frame)

CAIRN_READER_INLINE void cairn_ruby_read_thread(struct cairn_reading* walk) {
  const __u64 context = walk->found_thread = cairn_ruby_find_context(walk);
  // Between two fibers none is found. The native frames then show that Ruby's are missing.
  if (!context) return cairn_reading_put(walk, CAIRN_ENTRY_HOME, 0, 0, 0);
  walk->frame = cairn_reading_word(walk, context + CAIRN_RUBY_CONTEXT_FRAME);
  walk->ruby.end = cairn_reading_word(walk, context + CAIRN_RUBY_CONTEXT_STACK) +
                   cairn_reading_word(walk, context + CAIRN_RUBY_CONTEXT_WORDS) * 8;
  walk->ruby.rescued_line = 0;
  if (!walk->frame) return;
  cairn_reading_put(walk, CAIRN_ENTRY_HOME, 0, 0,
                    cairn_reading_word(walk, context + CAIRN_RUBY_CONTEXT_JUMP_BUFFER));
  if (cairn_ruby_may_be_unfilled(walk, context))
    cairn_reading_put(walk, CAIRN_ENTRY_UNFILLED, 0, 0, 0);
  cairn_ruby_read_frames(walk);
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
