// Finds the labels on a stack that is not handed over. Only processes that have labels pay for it.
#pragma once

#include "capture/bpf/hand_over.h"

// As in include/cairn/label.h, which needs a C library.
#define LABEL_MAGIC 0xca1a7abe15f00d01ULL
enum { LABEL_ALIGNMENT = 16, LABEL_WORDS = 4, LABEL_SEARCH_BYTES = 1 << 20 };

// At label_use[generation % CAIRN_FAST_SPACES]: generation << 1 | whether it has labels.
__u64 label_use[CAIRN_FAST_SPACES];

static long note_chain_frame(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  const __u64 end = slot->cursor + 2 * sizeof(__u64);
  // A frame pointer that does not lead up the stack is garbage.
  if (end <= slot->frame_starts[round & (CAIRN_FAST_MAX_DEPTH - 1)] || end > slot->label_top)
    return 1;
  slot->frame_starts[(round + 1) & (CAIRN_FAST_MAX_DEPTH - 1)] = end;
  slot->label_frames = round + 2;
  return cairn_fast_read(&slot->walk, slot->cursor, &slot->cursor);
}

static __always_inline void enter_frame(struct slot* slot, __u64 depth) {
  const __u64 start = slot->frame_starts[depth & (CAIRN_FAST_MAX_DEPTH - 1)];
  __u64 end = slot->frame_starts[(depth + 1) & (CAIRN_FAST_MAX_DEPTH - 1)];
  if (depth + 1 >= slot->label_frames) end = slot->label_top;
  slot->label_depth = depth;
  slot->cursor = (start + LABEL_ALIGNMENT - 1) & -(__u64)LABEL_ALIGNMENT;
  // Between two stacks there is nothing to search.
  slot->found = end - start > MAX_STACK_BYTES ? 0 : end;
}

static long look_for_label(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  const __u64 address = slot->cursor;
  if (address >= slot->found) {
    enter_frame(slot, slot->label_depth + 1);
    return slot->label_depth >= slot->label_frames;
  }
  __u64 word = 0;
  if (cairn_fast_read(&slot->walk, address, &word)) {
    slot->cursor = (address | (CAIRN_FAST_PAGE_BYTES - 1)) + 1;
    return 0;
  }
  slot->cursor += LABEL_ALIGNMENT;
  if (word != (LABEL_MAGIC ^ address)) return 0;
  const __u64 next = slot->record.user_words + slot->record.label_words;
  if (next + LABEL_WORDS > CAIRN_FAST_MAX_DEPTH) return 1;
  __u64* label = &slot->words[next & (CAIRN_FAST_MAX_DEPTH - 1)];
  bpf_probe_read_user(label + 1, 3 * sizeof(__u64), (void*)address);
  label[0] = slot->label_depth + 1 < slot->label_frames ? slot->label_depth : CAIRN_FAST_MAX_DEPTH;
  label[1] = address;
  slot->record.label_words += LABEL_WORDS;
  return 0;
}

static __always_inline int may_have_labels(const struct slot* slot) {
  const __u32 generation = slot->record.generation;
  const __u64 use = label_use[generation & (CAIRN_FAST_SPACES - 1)];
  // Other walks finish here only after the recorder has seen the process.
  return use >> 1 == generation ? use & 1 : slot->record.type == CAIRN_RECORD_CHAIN;
}

// Adds a FoundLabel to the user words for each label.
VERIFIED_ONCE int take_labels(struct slot* slot) {
  if (!slot || slot->record.type >= CAIRN_RECORD_HAND_OVER || !slot->record.user_words) return 0;
  const int is_chain = slot->record.type == CAIRN_RECORD_CHAIN;
  struct slot_context context = {slot};
  copy_in_dwarf_order(&slot->registers, slot->walk.registers);
  const __u64 sp = slot->walk.registers[CAIRN_FAST_SP];
  slot->frame_starts[0] = sp;
  slot->window_bytes = 0;
  struct task_struct* task = bpf_get_current_task_btf();
  slot->label_top = slot->record.type == CAIRN_RECORD_WHOLE ? 0 : sp + bytes_to_top(task, sp);
  slot->label_frames = is_chain ? 1 : slot->record.user_words;
  if (is_chain) {
    slot->cursor = slot->walk.registers[CAIRN_FAST_FP];
    bpf_loop(slot->record.user_words - 1, note_chain_frame, &context, 0);
  }
  enter_frame(slot, 0);
  bpf_loop(LABEL_SEARCH_BYTES / LABEL_ALIGNMENT, look_for_label, &context, 0);
  slot->record.user_words += slot->record.label_words;
  return 0;
}
