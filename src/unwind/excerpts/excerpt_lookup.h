// Finds the fast walker's rule in an excerpt. It is freestanding C, and comes after fast_walker.h.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "unwind/excerpts/excerpt_format.h"
#include "unwind/fast/fast_walker.h"

// The host defines this. It returns zero on success.
static int cairn_excerpt_read(struct cairn_fast_walk* walk, __u64 address, __u64 bytes, void* to);

struct cairn_excerpt_context {
  struct cairn_fast_context fast;
  const struct cairn_excerpt_tables* tables;
  struct cairn_excerpt_walk* state;
};

static long cairn_excerpt_search_rows(__u32 round, void* data) {
  const struct cairn_excerpt_context* context = (const struct cairn_excerpt_context*)data;
  struct cairn_fast_walk* walk = context->fast.walk;
  const __u32 middle = (walk->low + walk->count / 2) & (CAIRN_EXCERPT_ROWS - 1);
  (void)round;
  return cairn_fast_narrow(walk, context->tables->rows[middle].offset);
}

// Copies the address's excerpt and rule into the state. Returns zero if there are none.
CAIRN_FAST_INLINE int cairn_excerpt_look_up(struct cairn_excerpt_context* context, __u64 address) {
  const struct cairn_excerpt_tables* tables = context->tables;
  struct cairn_excerpt_walk* state = context->state;
  struct cairn_fast_walk* walk = context->fast.walk;
  const __u64 key = cairn_excerpt_page_key(state->process, address);
  const __u32 index = cairn_excerpt_page_index(key);
  state->epoch = CAIRN_FAST_LOAD(tables->epoch);
  __u32 page = CAIRN_FAST_LOAD(tables->pages[index]);
  if (tables->rows[page >> CAIRN_FAST_ROW_COUNT_BITS & (CAIRN_EXCERPT_ROWS - 1)].page_key != key)
    page = CAIRN_FAST_LOAD(tables->pages[(index ^ 1) & (CAIRN_EXCERPT_PAGES - 1)]);
  const __u32 first = page >> CAIRN_FAST_ROW_COUNT_BITS & (CAIRN_EXCERPT_ROWS - 1);
  if (page == 0 || tables->rows[first].page_key != key) return 0;

  walk->key = address & (CAIRN_FAST_PAGE_BYTES - 1);
  walk->low = first + 1;
  walk->count = page & ((1 << CAIRN_FAST_ROW_COUNT_BITS) - 1);
  CAIRN_FAST_LOOP(32, cairn_excerpt_search_rows, context);
  const union cairn_excerpt_row row = tables->rows[walk->low & (CAIRN_EXCERPT_ROWS - 1)];
  state->rule = tables->rules[row.rule & (CAIRN_EXCERPT_RULES - 1)];
  state->excerpt = tables->excerpts[row.excerpt & (CAIRN_EXCERPTS - 1)];
  __asm__ volatile("" ::: "memory");
  return row.rule != 0 && CAIRN_FAST_LOAD(tables->epoch) == state->epoch &&
         address - state->excerpt.start < state->excerpt.bytes &&
         state->excerpt.valid_from <= state->time;
}

static long cairn_excerpt_check_group(__u32 group, void* data) {
  enum { GROUP_BYTES = CAIRN_EXCERPT_GROUP_WORDS * sizeof(__u64) };
  const struct cairn_excerpt_context* context = (const struct cairn_excerpt_context*)data;
  struct cairn_excerpt_walk* state = context->state;
  const __u64 done = (__u64)group * GROUP_BYTES;
  if (done >= state->excerpt.bytes) return 1;
  const __u64 place = group & (CAIRN_EXCERPT_GROUPS_IN_READ - 1);
  if (place == 0) {
    __u64 bytes = state->excerpt.bytes - done;
    if (bytes > sizeof state->code) bytes = sizeof state->code;
    const __u64 last = (bytes - 1) / GROUP_BYTES & (CAIRN_EXCERPT_GROUPS_IN_READ - 1);
    __builtin_memset(&state->code[last * CAIRN_EXCERPT_GROUP_WORDS], 0, GROUP_BYTES);
    if (cairn_excerpt_read(context->fast.walk, state->excerpt.start + done, bytes, state->code)) {
      state->checksum = ~state->excerpt.checksum;
      return 1;
    }
  }
  state->checksum =
      cairn_excerpt_add_group(state->checksum, &state->code[place * CAIRN_EXCERPT_GROUP_WORDS]);
  return 0;
}

// Whether the process has the bytes of the state's excerpt now.
CAIRN_FAST_INLINE int cairn_excerpt_is_current(struct cairn_excerpt_context* context) {
  struct cairn_excerpt_walk* state = context->state;
  __u64* confirmed = &state->confirmed[state->excerpt.checksum & (CAIRN_EXCERPTS_REMEMBERED - 1)];
  if (*confirmed == (state->excerpt.checksum ^ state->time)) return 1;
  state->checksum = state->excerpt.start;
  CAIRN_FAST_LOOP(CAIRN_EXCERPT_MOST_BYTES / sizeof(__u64) / CAIRN_EXCERPT_GROUP_WORDS,
                  cairn_excerpt_check_group, context);
  if (state->checksum != state->excerpt.checksum) return 0;
  *confirmed = state->checksum ^ state->time;
  return 1;
}

CAIRN_FAST_INLINE const struct cairn_fast_notes* cairn_fast_notes_of(
    const struct cairn_fast_context* context) {
  return &context->tables->notes[context->walk->space.generation & (CAIRN_FAST_SPACES - 1)];
}

// Whether a return address may lie where a call would have left it. The function may then have no
// frame, and a step by the frame pointer would skip its caller.
CAIRN_FAST_INLINE int cairn_fast_may_lack_frame(struct cairn_fast_context* context) {
  struct cairn_fast_walk* walk = context->walk;
  __u64 word = 0;
  if (!CAIRN_FAST_CALLS_PUSH || cairn_fast_read(walk, walk->registers[CAIRN_FAST_SP], &word))
    return 1;
  return cairn_fast_generated_bit(cairn_fast_notes_of(context), word) ||
         cairn_fast_find_page(context, word) != 0;
}

// Whether the last step led back to its own return address, from a frame that its callee may have
// extended. Only the full walker can tell that from a recursion; see FindsOwnReturnAgain.
CAIRN_FAST_INLINE int cairn_excerpt_may_repeat(struct cairn_excerpt_walk* state,
                                               const struct cairn_fast_walk* walk) {
  const int repeats = walk->pc == state->extended_pc && walk->depth == state->extended_depth + 1;
  state->extended_pc = 0;
  if (state->rule.base == CAIRN_FAST_FP && !(state->rule.flags & CAIRN_FAST_LOAD_CFA)) {
    state->extended_depth = walk->depth + 1;
  } else if (state->rule.base == CAIRN_FAST_SP && walk->depth == state->extended_depth) {
    state->extended_pc = walk->pc;
  }
  return repeats;
}

// Leaves the rule of the walk's frame in the state. Returns zero to hand over.
CAIRN_FAST_INLINE int cairn_excerpt_find(struct cairn_excerpt_context* context) {
  const struct cairn_fast_walk* walk = context->fast.walk;
  return cairn_excerpt_look_up(context, walk->pc + walk->exact - 1) &&
         cairn_excerpt_is_current(context) && !cairn_excerpt_may_repeat(context->state, walk) &&
         !(context->state->rule.flags & CAIRN_FAST_GUESS && walk->exact &&
           cairn_fast_may_lack_frame(&context->fast));
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
