// The fast walker, and its access to the tables and to the stack.
#pragma once

#include "capture/bpf/slot.h"
#include "runtimes/go/stacks.h"
#include "runtimes/wine/stacks.h"

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct cairn_fast_tables));
} tables SEC(".maps");

static __always_inline __u64 hash_of(__u64 address) {
  return address * 0x9e3779b97f4a7c15ULL >> 40;
}

// Returns zero on success. It also notes the pages past a jump to another stack, since a hand-over
// could not find them by itself.
VERIFIED_ONCE int move_window(struct slot* slot, __u64 start) {
  if (!slot) return 1;
  enum { LARGEST_USUAL_FRAME = 64 << 10 };
  const __u64 page = start & -(__u64)CAIRN_FAST_PAGE_BYTES;
  const int has_jumped = start + CAIRN_FAST_PAGE_BYTES - slot->window_start > LARGEST_USUAL_FRAME;
  const __u64 last_page = (slot->window_start + slot->window_bytes) & -(__u64)CAIRN_FAST_PAGE_BYTES;
  const int follows_on = slot->window_bytes && page - last_page <= CAIRN_FAST_PAGE_BYTES;
  if (!follows_on) slot->unbroken_from = page;
  slot->window_bytes = 0;
  // A walk most likely ends where the last one did, and then one read serves for all of it. But a
  // page that a large frame has left untouched would make the kernel take a fault.
  __u64 bytes = start >= slot->present ? slot->root - start : 0;
  barrier_var(bytes);
  if (bytes > STACK_WINDOW_BYTES || bytes < sizeof(__u64) || has_jumped ||
      slot->has_left_first_stack || bpf_probe_read_user(slot->window, bytes, (void*)start)) {
    bytes = CAIRN_FAST_PAGE_BYTES - (start & (CAIRN_FAST_PAGE_BYTES - 1));
    if (bpf_probe_read_user(slot->window, bytes, (void*)start)) return 1;
  }
  slot->has_left_first_stack |= has_jumped;
  if (slot->has_left_first_stack) {
    slot->far_pages[page / CAIRN_FAST_PAGE_BYTES & (FAR_PAGES - 1)] =
        (struct far_page){page, slot->record.tid};
  }
  slot->window_start = start;
  slot->window_bytes = bytes - 7;
  return 0;
}

static __always_inline int cairn_fast_read(struct cairn_fast_walk* walk, __u64 address,
                                           __u64* word) {
  struct slot* slot = (struct slot*)walk;
  __u64 offset = address - slot->window_start;
  if (offset >= slot->window_bytes) {
    if (move_window(slot, address & ~7ULL)) return 1;
    offset = address & 7;
    if (offset >= slot->window_bytes) return 1;
  }
  barrier_var(offset);
  // Without this variable, clang would load the word byte by byte.
  const __u64* in_window = (void*)&slot->window[offset & (STACK_WINDOW_BYTES - 1)];
  *word = *in_window;
  return 0;
}

CAIRN_READER_INLINE int cairn_wine_read(struct cairn_wine_thread* wine, __u64 address,
                                        __u64* word) {
  return cairn_fast_read(&SLOT_OF(wine, wine)->walk, address, word);
}

int find_generated_rule(struct slot* slot);

#define CAIRN_FAST_OTHER_RULE(walk) \
  (find_generated_rule((struct slot*)(walk)) ? &((struct slot*)(walk))->excerpt.rule : 0)
#define CAIRN_FAST_ENTRY_COUNT settings.table_entries
#define CAIRN_FAST_LOOP(count, function, context) bpf_loop(count, function, context, 0)
#define CAIRN_FAST_NOTE_FRAME(walk, depth, sp) (((struct slot*)(walk))->frame_starts[depth] = (sp))
#include "unwind/fast/fast_walker.h"
