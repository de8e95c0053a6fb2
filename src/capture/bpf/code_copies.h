// Sends the generated code that a stack leads into, since it may be rewritten before the recorder
// reads it. Nothing here knows the frames, so every word of the stack that points there counts.
#pragma once

#include "capture/bpf/java_frames.h"
#include "capture/bpf/sending.h"

enum {
  MOST_CODE_COPIES = 128,
  CODE_BYTES_BEFORE = 64,
  PIECES_OF_LONG_COPY = 8,
  LONG_COPIES_OF_A_PLACE = 15,  // It is also the mask of a count in `code_met`.
  PLACES_REMEMBERED = 64 << 10,
  SEARCHED_OF_FIRST_STACK = 128 << 10,
  SEARCHED_OF_OTHER_STACK = 32 << 10,
  MOST_SEARCHED_BYTES = 384 << 10,
  LOWEST_CODE_ADDRESS = 64 << 10,
};

// By a hash of a place in generated code: more bits of that hash, and how often it has been sent.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u16[PLACES_REMEMBERED]);
} code_met SEC(".maps");

static __always_inline int has_generated_code(const struct slot* slot) {
  return !slot->has_notes || slot->notes.generated[0].bytes;
}

// Without notes, the recorder has yet to see the newest mappings, and any address may be one.
static __always_inline int may_be_generated(const struct slot* slot, __u64 address) {
  if (!slot->has_notes) return address - LOWEST_CODE_ADDRESS < 1ULL << 48;
  return cairn_fast_generated_bit(&slot->notes, address) != 0;
}

static __always_inline int follows_call(__u64 address) {
  // The page before may be absent, so a call that starts this one is read from there.
  const __u64 offset = address & (CAIRN_FAST_PAGE_BYTES - 1);
  const __u64 missing = offset && offset < sizeof(__u64) ? sizeof(__u64) - offset : 0;
  return may_end_in_call(cairn_reader_word(address - sizeof(__u64) + missing) << 8 * missing);
}

// The recorder trusts its own reading of code only for samples that come after it. So the first few
// copies of a place are long, in the hope that they reach the end of its function. A race or a
// collision here only changes the length of a copy.
static __always_inline int needs_long_copy(const struct slot* slot, __u64 address) {
  const __u32 zero = 0;
  __u16* places = bpf_map_lookup_elem(&code_met, &zero);
  if (!places || !slot->has_notes ||
      bpf_ringbuf_query(&hand_overs, BPF_RB_AVAIL_DATA) > settings.hand_over_budget_bytes / 2) {
    return 0;
  }
  const __u64 place = address / CAIRN_CODE_COPY_BYTES ^ (__u64)slot->record.pid << 40;
  __u16* met = &places[hash_of(place) & (PLACES_REMEMBERED - 1)];
  const __u16 tag = hash_of(~place) & ~LONG_COPIES_OF_A_PLACE;
  const __u16 count = *met ^ tag;
  if (count == LONG_COPIES_OF_A_PLACE) return 0;
  *met = tag + (count < LONG_COPIES_OF_A_PLACE ? count + 1 : 1);
  return 1;
}

// Sends code from `start` on. If some of that is absent, it sends the part that shares a page with
// `needed`. Returns the address after what it sent, or zero.
VERIFIED_ONCE __u64 send_code_piece(struct slot* slot, __u64 start, __u64 needed) {
  if (!slot) return 0;
  struct cairn_code_piece* piece = bpf_ringbuf_reserve(&hand_overs, sizeof *piece, 0);
  if (!piece) return 0;
  piece->type = CAIRN_RECORD_CODE_PIECE;
  piece->slot = slot->record.slot;
  piece->time = slot->record.time;
  piece->address = start;
  piece->size = sizeof piece->bytes;
  if (bpf_probe_read_user(piece->bytes, sizeof piece->bytes, (void*)start)) {
    const __u64 page = needed & -(__u64)CAIRN_FAST_PAGE_BYTES;
    if (piece->address < page) piece->address = page;
    const __u64 size = bounded(page + CAIRN_FAST_PAGE_BYTES - piece->address, sizeof piece->bytes);
    piece->size = size;
    if (bpf_probe_read_user(piece->bytes, size, (void*)piece->address)) {
      bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
      return 0;
    }
  }
  const __u64 end = piece->address + piece->size;
  bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
  return end;
}

static long send_more_code(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  slot->code_end = send_code_piece(slot, slot->code_end, slot->code_end);
  return !slot->code_end;
}

// The slot's `left` counts the copies that may still be sent.
VERIFIED_ONCE int send_code(struct slot* slot, __u64 address, int is_in_stack) {
  if (!slot) return 0;
  // Mixing in the time spares clearing the table for each hand-over.
  __u64* copied = &slot->copied[hash_of(address) & (COPIED_ADDRESSES - 1)];
  if (*copied == (address ^ slot->record.time)) return 0;
  *copied = address ^ slot->record.time;
  if (note_java_code(slot, address) && is_in_stack) return 0;
  if (is_in_stack && !slot->has_notes && !follows_call(address)) return 0;
  slot->code_end = send_code_piece(slot, address - CODE_BYTES_BEFORE, address);
  if (!slot->code_end) return 0;
  slot->left--;
  struct slot_context context = {slot};
  if (needs_long_copy(slot, address))
    bpf_loop(PIECES_OF_LONG_COPY - 1, send_more_code, &context, 0);
  return 0;
}

// Has the stack that was just sent, which ends at the cursor, searched from `start` on.
static __always_inline void search_later(struct slot* slot, __u64 start, __u64 most_bytes) {
  const __u64 end = slot->cursor - start < most_bytes ? slot->cursor : start + most_bytes;
  slot->searched[slot->searched_count++ & (MOST_SEARCHED_RANGES - 1)] =
      (struct searched_range){start & ~7ULL, end};
}

// Returns 1 if none is left.
static __always_inline int begin_next_range(struct slot* slot) {
  if (slot->next_searched >= slot->searched_count) return 1;
  const struct searched_range* range =
      &slot->searched[slot->next_searched++ & (MOST_SEARCHED_RANGES - 1)];
  slot->window_start = slot->cursor = range->start;
  slot->found = range->end;
  slot->window_bytes = slot->has_left_first_stack = 0;
  return 0;
}

static long look_for_code(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  __u64 word = 0;
  if (!slot->left) return 1;
  if (slot->cursor >= slot->found) return begin_next_range(slot);
  if (cairn_fast_read(&slot->walk, slot->cursor, &word)) {
    slot->cursor = (slot->cursor | (CAIRN_FAST_PAGE_BYTES - 1)) + 1;
    return 0;
  }
  slot->cursor += sizeof word;
  word &= CAIRN_FAST_ADDRESS_MASK;
  const int is_on_stack = word - slot->stacks[0] < slot->first_stack_end - slot->stacks[0];
  if (!is_on_stack && may_be_generated(slot, word)) send_code(slot, word, 1);
  return 0;
}

// It comes after the stacks have been sent.
VERIFIED_ONCE int send_generated_code(struct slot* slot) {
  if (!slot) return 0;
  if (!has_generated_code(slot)) return 0;
  slot->left = MOST_CODE_COPIES;
  slot->java_frames = 0;
  const __u64 pc = pc_of(&slot->registers);
  const __u64 caller = link_register(&slot->registers) & CAIRN_FAST_ADDRESS_MASK;
  if (may_be_generated(slot, pc)) send_code(slot, pc, 0);
  if (may_be_generated(slot, caller)) send_code(slot, caller, 0);
  slot->cursor = slot->found = slot->next_searched = 0;
  struct slot_context context = {slot};
  bpf_loop(MOST_SEARCHED_BYTES / sizeof(__u64), look_for_code, &context, 0);
  return 0;
}
