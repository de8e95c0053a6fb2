// The fast walker. It is freestanding C, so that BPF, the heap shim and tests run the same code.
// It never guesses: a walk that does not reach a root is handed over to the full walker.
//
// Before including this file, the host defines:
//   int cairn_fast_read(struct cairn_fast_walk*, __u64 address, __u64* word)  zero on success
//   CAIRN_FAST_LOOP(count, function, context)  if it cannot run a plain loop; as bpf_loop
//   CAIRN_FAST_NOTE_FRAME(walk, depth, sp)  if it wants to know where each frame starts
//   CAIRN_FAST_ENTRY_COUNT  if its tables have fewer than CAIRN_FAST_ENTRIES
//   CAIRN_FAST_STEPS_IN_CALL  as 1, if it must see the state after each step
//   CAIRN_FAST_OTHER_RULE(walk)  if it has rules that the tables lack; null for none
//
// All state lives in memory and every index is masked, which keeps the BPF verifier's work small.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "unwind/fast/fast_walk_state.h"

#ifndef cairn_fast_read  // A host may make it a macro that names a function of its own.
static int cairn_fast_read(struct cairn_fast_walk* walk, __u64 address, __u64* word);
#endif

#ifndef CAIRN_FAST_LOOP
#define CAIRN_FAST_LOOP(count, function, context) \
  for (__u32 round = 0; round != (count) && (function)(round, context) == 0;) ++round
#endif

#ifndef CAIRN_FAST_OTHER_RULE
#define CAIRN_FAST_OTHER_RULE(walk) 0
#endif

#ifndef CAIRN_FAST_ENTRY_COUNT
#define CAIRN_FAST_ENTRY_COUNT CAIRN_FAST_ENTRIES
#endif

#ifndef CAIRN_FAST_STEPS_IN_CALL
#define CAIRN_FAST_STEPS_IN_CALL 12
#endif

#define CAIRN_FAST_INLINE static inline __attribute__((always_inline))
// The recorder may be writing; a word is read once, so that it cannot change after a check.
#define CAIRN_FAST_LOAD(word) (*(const volatile __u32*)&(word))

// Keeps earlier loads before later ones, which aarch64 would not. BPF has no fence, but its
// exchange is one.
#if !defined(__bpf__)
#define CAIRN_FAST_ORDER_LOADS(walk) __atomic_thread_fence(__ATOMIC_ACQUIRE)
#elif defined(__TARGET_ARCH_aarch64)
#define CAIRN_FAST_ORDER_LOADS(walk) ((void)__sync_lock_test_and_set(&(walk)->key, 0))
#else
#define CAIRN_FAST_ORDER_LOADS(walk) __asm__ __volatile__("" ::: "memory")
#endif

struct cairn_fast_context {
  const struct cairn_fast_tables* tables;
  struct cairn_fast_walk* walk;
  __u64* frames;  // Has room for CAIRN_FAST_MAX_DEPTH.
};

// Both searches narrow [low, low + count) to the last entry that starts at or before the key.
CAIRN_FAST_INLINE long cairn_fast_narrow(struct cairn_fast_walk* walk, __u64 middle_start) {
  const __u32 half = walk->count / 2;
  walk->low += middle_start <= walk->key ? half : 0;
  walk->count -= half;
  return walk->count <= 1;
}

static long cairn_fast_search_mappings(__u32 round, void* data) {
  const struct cairn_fast_context* context = (const struct cairn_fast_context*)data;
  struct cairn_fast_walk* walk = context->walk;
  const __u32 middle = (walk->low + walk->count / 2) & (CAIRN_FAST_MAPPINGS - 1);
  (void)round;
  return cairn_fast_narrow(walk, context->tables->mappings[middle].start);
}

static long cairn_fast_search_rows(__u32 round, void* data) {
  const struct cairn_fast_context* context = (const struct cairn_fast_context*)data;
  struct cairn_fast_walk* walk = context->walk;
  const __u32 middle = (walk->low + walk->count / 2) & (CAIRN_FAST_ENTRY_COUNT - 1);
  (void)round;
  return cairn_fast_narrow(walk, context->tables->entries[middle] & (CAIRN_FAST_PAGE_BYTES - 1));
}

// The bit of the range of generated code that holds the address; zero if none does.
CAIRN_FAST_INLINE __u64 cairn_fast_generated_bit(const struct cairn_fast_notes* notes,
                                                 __u64 address) {
  __u64 found = 0;
  for (int i = 0; i < CAIRN_FAST_GENERATED_RANGES; i++)
    found |= (__u64)(address - notes->generated[i].start < notes->generated[i].bytes) << i;
  return found;
}

// The address's entry in the table of pages; null if it is in no mapping of the space.
CAIRN_FAST_INLINE const __u32* cairn_fast_find_page(struct cairn_fast_context* context,
                                                    __u64 address) {
  const struct cairn_fast_tables* tables = context->tables;
  struct cairn_fast_walk* walk = context->walk;
  walk->key = address;
  walk->low = walk->space.first_mapping;
  walk->count = walk->space.mapping_count;
  CAIRN_FAST_LOOP(32, cairn_fast_search_mappings, context);
  const struct cairn_fast_mapping* mapping =
      &tables->mappings[walk->low & (CAIRN_FAST_MAPPINGS - 1)];
  const __u64 page_index = (address - mapping->start) >> CAIRN_FAST_PAGE_BITS;
  if (page_index >= mapping->page_count) return 0;
  return &tables->entries[(mapping->first_page + page_index) & (CAIRN_FAST_ENTRY_COUNT - 1)];
}

// Fills the cache entry from the tables. Returns zero if they have no rule for the address.
CAIRN_FAST_INLINE int cairn_fast_look_up(struct cairn_fast_context* context, __u64 address,
                                         struct cairn_fast_cached* entry) {
  const struct cairn_fast_tables* tables = context->tables;
  struct cairn_fast_walk* walk = context->walk;
  const __u32* found = cairn_fast_find_page(context, address);
  const __u32 page = found ? CAIRN_FAST_LOAD(*found) : 0;
  if (page == 0) return 0;
  walk->key = address & (CAIRN_FAST_PAGE_BYTES - 1);
  walk->low = page >> CAIRN_FAST_ROW_COUNT_BITS;
  walk->count = page & ((1 << CAIRN_FAST_ROW_COUNT_BITS) - 1);
  CAIRN_FAST_LOOP(32, cairn_fast_search_rows, context);
  const __u32 rule = CAIRN_FAST_LOAD(tables->entries[walk->low & (CAIRN_FAST_ENTRY_COUNT - 1)]) >>
                     CAIRN_FAST_PAGE_BITS;
  if (rule == 0) return 0;
  entry->rule = tables->rules[rule & (CAIRN_FAST_RULES - 1)];
  entry->address = address;
  entry->serial = walk->space.serial;
  return 1;
}

// A saved register is only read when a rule needs it; until then its slot's address stands in.
CAIRN_FAST_INLINE int cairn_fast_register(struct cairn_fast_walk* walk, __u32 number,
                                          __u64* value) {
  number &= CAIRN_FAST_REGISTERS - 1;
  *value = walk->registers[number];
  if (walk->in_slot >> number & 1) return cairn_fast_read(walk, *value, value);
  return walk->unknown >> number & 1;
}

CAIRN_FAST_INLINE void cairn_fast_note_slot(struct cairn_fast_walk* walk, __u32 number,
                                            __u64 origin, __s16 slot) {
  if (slot == CAIRN_FAST_NO_SLOT) return;
  walk->registers[number] = origin + slot;
  walk->in_slot |= 1U << number;
}

// Returns nonzero to hand over. The rule's base and flags are passed so that they can be constants.
CAIRN_FAST_INLINE long cairn_fast_apply(struct cairn_fast_walk* walk,
                                        const struct cairn_fast_rule* rule, __u32 base_register,
                                        __u32 flags) {
  const __u64 sp = walk->registers[CAIRN_FAST_SP];
  __u64 base = sp;
  if (base_register != CAIRN_FAST_SP && cairn_fast_register(walk, base_register, &base)) return 1;
  __u64 cfa = base + rule->cfa_offset;
  if (flags & CAIRN_FAST_LOAD_CFA) {
    if (cairn_fast_read(walk, cfa, &cfa)) return 1;
    if (flags & CAIRN_FAST_LOAD_TWICE && cairn_fast_read(walk, cfa + rule->second_slot, &cfa))
      return 1;
    cfa += rule->cfa_addend;
  }

  __u64 pc = 0;
  if (flags & CAIRN_FAST_RETURN_IN_REGISTER) {
    if (cfa < sp || cairn_fast_register(walk, rule->return_slot, &pc)) return 1;
    // A link register that a call overwrote leads back to this frame.
    if ((pc & CAIRN_FAST_ADDRESS_MASK) == walk->pc) return 1;
  } else {
    // A stack pointer that was kept in memory or in another register may be that of another stack.
    const int may_switch = flags & CAIRN_FAST_LOAD_CFA || base_register != CAIRN_FAST_SP;
    if (cfa <= sp && !(flags & CAIRN_FAST_SIGNAL) && (cfa == sp || !may_switch)) return 1;
    const __u64 origin = flags & CAIRN_FAST_RETURN_FROM_BASE ? base : cfa;
    if (cairn_fast_read(walk, origin + rule->return_slot, &pc)) return 1;
  }

  if (rule->changed) {
    walk->unknown |= rule->changed;
    walk->in_slot &= ~rule->changed;
    cairn_fast_note_slot(walk, CAIRN_FAST_FP, flags & CAIRN_FAST_FP_FROM_BASE ? base : cfa,
                         rule->fp_slot);
    if (!(flags & CAIRN_FAST_LOAD_TWICE)) {
      cairn_fast_note_slot(walk, CAIRN_FAST_SECOND,
                           flags & CAIRN_FAST_SECOND_FROM_BASE ? base : cfa, rule->second_slot);
    }
  }
  walk->registers[CAIRN_FAST_SP] = cfa;
  walk->pc = pc & CAIRN_FAST_ADDRESS_MASK;
  walk->exact = flags & CAIRN_FAST_SIGNAL ? 1 : 0;
  return 0;
}

CAIRN_FAST_INLINE int cairn_fast_holds(const struct cairn_fast_walk* walk,
                                       const struct cairn_fast_cached* entry, __u64 address) {
  return entry->address == address && entry->serial == walk->space.serial;
}

// Null if there is no rule. It first tries the entry that came next the last time, so that the
// processor need not wait for each return address before it starts on the next frame.
CAIRN_FAST_INLINE struct cairn_fast_cached* cairn_fast_find(struct cairn_fast_context* context,
                                                            __u64 address) {
  struct cairn_fast_walk* walk = context->walk;
  __u16* guess = &walk->next_entry[walk->last_entry & (CAIRN_FAST_CACHE_ENTRIES - 1)];
  walk->last_entry = *guess;
  struct cairn_fast_cached* entry = &walk->cache[*guess & (CAIRN_FAST_CACHE_ENTRIES - 1)];
  if (__builtin_expect(cairn_fast_holds(walk, entry, address), 1)) return entry;
  const __u32 index = (address ^ address >> 11) & (CAIRN_FAST_CACHE_ENTRIES - 1);
  walk->last_entry = *guess = index;
  entry = &walk->cache[index];
  return cairn_fast_holds(walk, entry, address) || cairn_fast_look_up(context, address, entry)
             ? entry
             : 0;
}

CAIRN_FAST_INLINE void cairn_fast_add_frame(struct cairn_fast_walk* walk, __u64* frames,
                                            __u32 depth, const struct cairn_fast_rule* rule) {
  frames[depth & (CAIRN_FAST_MAX_DEPTH - 1)] =
      walk->pc | (__u64)walk->exact << 63 | (__u64)rule->frame_bits << CAIRN_FRAME_SOURCE_SHIFT;
  walk->depth = depth + 1;
#ifdef CAIRN_FAST_NOTE_FRAME
  CAIRN_FAST_NOTE_FRAME(walk, depth & (CAIRN_FAST_MAX_DEPTH - 1), walk->registers[CAIRN_FAST_SP]);
#endif
}

// In BPF, a return from a function can cost more than a plain step does. So this goes on for as
// long as the steps are plain, and are those that came next the last time.
CAIRN_FAST_INLINE long cairn_fast_take_plain_steps(struct cairn_fast_walk* walk,
                                                   __u64* __restrict frames,
                                                   const struct cairn_fast_rule* rule) {
#ifdef __bpf__
#pragma nounroll
#endif
  for (int steps = 1; cairn_fast_apply(walk, rule, CAIRN_FAST_SP, 0) == 0; steps++) {
    if (steps == CAIRN_FAST_STEPS_IN_CALL) return 0;
    const __u32 next = walk->next_entry[walk->last_entry & (CAIRN_FAST_CACHE_ENTRIES - 1)];
    const struct cairn_fast_cached* entry = &walk->cache[next & (CAIRN_FAST_CACHE_ENTRIES - 1)];
    rule = &entry->rule;
    if (!cairn_fast_holds(walk, entry, walk->pc - 1) || rule->kind != CAIRN_FAST_PLAIN_STEP ||
        walk->depth == walk->most_frames) {
      return 0;
    }
    walk->last_entry = next;
    cairn_fast_add_frame(walk, frames, walk->depth, rule);
  }
  return 1;
}

// Adds the walk's frame, at this depth, and moves to its caller. Returns nonzero at the end.
CAIRN_FAST_INLINE long cairn_fast_step(__u32 depth, struct cairn_fast_context* context) {
  struct cairn_fast_walk* walk = context->walk;
  const struct cairn_fast_cached* entry = cairn_fast_find(context, walk->pc + walk->exact - 1);
  const struct cairn_fast_rule* rule = entry ? &entry->rule : CAIRN_FAST_OTHER_RULE(walk);
  if (!rule) return 1;
  cairn_fast_add_frame(walk, context->frames, depth, rule);
  if (__builtin_expect(rule->kind == CAIRN_FAST_PLAIN_STEP, 1))
    return cairn_fast_take_plain_steps(walk, context->frames, rule);
  if (rule->kind == CAIRN_FAST_STEP || rule->kind == CAIRN_FAST_ROOT_UNDER_NULL) {
    if (cairn_fast_apply(walk, rule, rule->base, rule->flags)) return 1;
    if (walk->pc || rule->kind == CAIRN_FAST_STEP) return 0;
    walk->reached_root =
        -walk->registers[CAIRN_FAST_SP] % CAIRN_FAST_PAGE_BYTES <= CAIRN_FAST_MOST_ABOVE_ROOT;
    return 1;
  }
  walk->reached_root = rule->kind == CAIRN_FAST_ROOT;
  if (rule->kind == CAIRN_FAST_BEFORE_FIBER) {
    // A thread that really stands on that byte is in the code before the fiber's start.
    walk->reached_root = !walk->exact;
    walk->depth -= walk->exact;
    context->frames[depth & (CAIRN_FAST_MAX_DEPTH - 1)] = walk->pc | CAIRN_FRAME_EXACT;
  }
  return 1;
}

static long cairn_fast_go_on(__u32 round, void* data) {
  struct cairn_fast_context* context = (struct cairn_fast_context*)data;
  (void)round;
  return cairn_fast_step(context->walk->depth, context) ||
         context->walk->depth == context->walk->most_frames;
}

// Walks from walk->pc and walk->registers, and leaves walk->depth frames, innermost first.
CAIRN_FAST_INLINE enum cairn_fast_result cairn_fast_walk_stack(struct cairn_fast_context* context,
                                                               __u32 generation, __u32 max_depth) {
  struct cairn_fast_walk* walk = context->walk;
  const struct cairn_fast_space* space =
      &context->tables->spaces[generation & (CAIRN_FAST_SPACES - 1)];
  walk->depth = 0;
  walk->most_frames = max_depth;
  walk->reached_root = 0;
  walk->in_slot = 0;
  walk->exact = 1;
  walk->space.generation = generation;
  walk->space.serial = CAIRN_FAST_LOAD(space->serial);
  CAIRN_FAST_ORDER_LOADS(walk);
  walk->space.first_mapping = CAIRN_FAST_LOAD(space->first_mapping);
  walk->space.mapping_count = CAIRN_FAST_LOAD(space->mapping_count);
  if (walk->space.serial == 0 || CAIRN_FAST_LOAD(space->generation) != generation) {
    return CAIRN_FAST_UNFINISHED;
  }
  CAIRN_FAST_LOOP(max_depth, cairn_fast_go_on, context);
  CAIRN_FAST_ORDER_LOADS(walk);
  if (CAIRN_FAST_LOAD(space->serial) != walk->space.serial) {
    walk->depth = 0;
    return CAIRN_FAST_UNFINISHED;
  }
  if (walk->reached_root) return CAIRN_FAST_WHOLE;
  return walk->depth == max_depth ? CAIRN_FAST_TOO_DEEP : CAIRN_FAST_UNFINISHED;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
