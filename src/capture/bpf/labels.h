// Finds the labels on a stack that is not handed over. Only processes that have labels pay for it.
#pragma once

#include "capture/bpf/hand_over.h"
#include "runtimes/labels/search.h"

enum { LABEL_WORDS = 4 };

// At label_use[generation % CAIRN_FAST_SPACES]: generation << 1 | whether it has labels.
__u64 label_use[CAIRN_FAST_SPACES];

static long note_chain_frame(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  const __u64 end = slot->cursor + 2 * sizeof(__u64);
  // A frame pointer that does not lead up the stack is garbage.
  if (end <= slot->frame_starts[round & (CAIRN_FAST_MAX_DEPTH - 1)] || end > slot->labels.top)
    return 1;
  slot->frame_starts[(round + 1) & (CAIRN_FAST_MAX_DEPTH - 1)] = end;
  slot->labels.frames = round + 2;
  return cairn_fast_read(&slot->walk, slot->cursor, &slot->cursor);
}

CAIRN_READER_INLINE __u64 cairn_label_frame_start(struct cairn_label_search* search, __u64 depth) {
  return SLOT_OF(search, labels)->frame_starts[depth & (CAIRN_FAST_MAX_DEPTH - 1)];
}

CAIRN_READER_INLINE int cairn_label_read(struct cairn_label_search* search, __u64 address,
                                         __u64* word) {
  return cairn_fast_read(&SLOT_OF(search, labels)->walk, address, word);
}

CAIRN_READER_INLINE int cairn_label_keep(struct cairn_label_search* search, __u64 address) {
  struct slot* slot = SLOT_OF(search, labels);
  const __u64 next = slot->record.user_words + 1 + slot->record.section_words;
  if (next + LABEL_WORDS > CAIRN_FAST_MAX_DEPTH) return 1;
  __u64* label = &slot->words[next & (CAIRN_FAST_MAX_DEPTH - 1)];
  bpf_probe_read_user(label + 1, 3 * sizeof(__u64), (void*)address);
  label[0] = search->depth + 1 < search->frames ? search->depth : CAIRN_FAST_MAX_DEPTH;
  label[1] = address;
  slot->record.section_words += LABEL_WORDS;
  return 0;
}

static __always_inline int may_have_labels(const struct slot* slot) {
  const __u32 generation = slot->record.generation;
  const __u64 use = label_use[generation & (CAIRN_FAST_SPACES - 1)];
  // Other walks finish here only after the recorder has seen the process.
  return use >> 1 == generation ? use & 1 : slot->record.type == CAIRN_RECORD_CHAIN;
}

// Adds the first section, if there are labels.
VERIFIED_ONCE int take_labels(struct slot* slot) {
  if (!slot || slot->record.type >= CAIRN_RECORD_HAND_OVER) return 0;
  const __u32 frames = slot->record.user_words + slot->record.shared_frames;
  if (!frames) return 0;
  const int is_chain = slot->record.type == CAIRN_RECORD_CHAIN;
  struct slot_context context = {slot};
  copy_in_dwarf_order(&slot->registers, slot->walk.registers);
  const __u64 sp = slot->walk.registers[CAIRN_FAST_SP];
  slot->frame_starts[0] = sp;
  slot->window_bytes = 0;
  struct task_struct* task = bpf_get_current_task_btf();
  slot->labels.top = slot->record.type == CAIRN_RECORD_WHOLE ? 0 : sp + bytes_to_top(task, sp);
  slot->labels.frames = is_chain ? 1 : frames;
  if (is_chain) {
    slot->cursor = slot->walk.registers[CAIRN_FAST_FP];
    bpf_loop(frames - 1, note_chain_frame, &context, 0);
  }
  cairn_label_search_stack(&slot->labels);
  if (!slot->record.section_words) return 0;
  slot->words[slot->record.user_words & (CAIRN_FAST_MAX_DEPTH - 1)] =
      CAIRN_SECTION(CAIRN_SECTION_LABELS, slot->record.section_words);
  slot->record.user_words += ++slot->record.section_words;
  return 0;
}
