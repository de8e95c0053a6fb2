// Leaves out of a walked stack the outer frames that the slot's last one had too. Those are most of
// them, since a CPU usually runs one thread for a while. The recorder puts them back.
#pragma once

#include "capture/bpf/slot.h"

// In BPF, a return from a function costs more than comparing a group does.
enum { GROUPS_IN_CALL = 8 };

// Groups are counted from the root.
static long compare_groups(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
#pragma nounroll
  for (int i = 0; i < GROUPS_IN_CALL; i++) {
    const __u64 group = *(volatile __u64*)&slot->cursor;
    const __u64 outer = group * GROUP_FRAMES, end = slot->record.user_words - outer;
    if (end < GROUP_FRAMES) return 1;
    const __u64* now = &slot->words[(end - GROUP_FRAMES) & (CAIRN_FAST_MAX_DEPTH - 1)];
    __u64* last = slot->sent_groups[group & (MOST_GROUPS - 1)];
    __u64 change = slot->record.shared_frames ^ outer;  // Not zero if an outer group differed.
    for (int j = 0; j < GROUP_FRAMES; j++) {
      change |= now[j] ^ last[j];
      last[j] = now[j];
    }
    if (!change) slot->record.shared_frames += GROUP_FRAMES;
    slot->cursor++;
  }
  return 0;
}

static __always_inline void leave_out_shared_frames(struct slot* slot) {
  struct slot_context context = {slot};
  slot->cursor = 0;
  bpf_loop(MOST_GROUPS / GROUPS_IN_CALL, compare_groups, &context, 0);
  slot->record.shared_frames = bounded(slot->record.shared_frames, slot->sent_frames);
  slot->sent_frames = slot->cursor * GROUP_FRAMES;
  slot->record.user_words -= slot->record.shared_frames;
}
