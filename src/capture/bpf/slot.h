// The scratch memory of one event, and the fast walker's access to the stack.
#pragma once

#include "capture/bpf/machine.h"
#include "unwind/excerpts/excerpt_format.h"
#include "unwind/fast/fast_walk_state.h"

enum {
  MOST_STACKS = 4,
  FAR_PAGES = 128,
  COPIED_ADDRESSES = 256,
  MOST_SEARCHED_RANGES = 64,
  SLOT_WORDS = CAIRN_FAST_MAX_DEPTH + CAIRN_MAX_KERNEL_DEPTH + CAIRN_MAX_PAYLOAD_BYTES / 8 + 1
};

// The runtime's records of a Go thread, and the bounds of its goroutine's stack.
struct go_thread {
  __u64 m, g0, g, low, high;
};

// A page on another stack than the one that a walk of this thread began on.
struct far_page {
  __u64 address;
  __u64 thread;
};

struct searched_range {
  __u64 start, end;
};

struct slot {
  struct cairn_fast_walk walk;  // First, so that a pointer to it is one to the slot.
  __u64 busy;
  __u64 bytes_since_wake;  // That it has sent to its CPU's ring.
  struct user_registers registers;
  __u64 kernel_sp;     // Zero unless a sample interrupted the kernel.
  __u64 copied_page;   // That which the kernel is copying, if one has been found.
  __u64 old_page;      // Where the kernel itself has its bytes.
  __u64 wakes_parent;  // The event is this task's wake of its parent, which has yet to run.
  struct cairn_excerpt_walk excerpt;
  // One read of the stack costs as much as a page of it, so the rest of the page is kept.
  __u64 window_start;
  __u64 window_bytes;
  __u8 window[CAIRN_FAST_PAGE_BYTES + 8];
  __u64 has_left_first_stack;
  struct far_page far_pages[FAR_PAGES];  // By page number. They outlive the event.
  __u64 cursor;
  __u64 left;
  __u64 found;
  __u64 list_head;
  __u64 teb[7];
  __u64 windows_low;
  __u64 windows_top;
  __u64 frame_starts[CAIRN_FAST_MAX_DEPTH];
  __u64 label_frames;
  __u64 label_depth;
  __u64 label_top;
  struct go_thread go;
  __u64 stacks[MOST_STACKS];  // Where each stack of a hand-over starts; or zero.
  __u64 first_stack_end;
  __u64 own_stack[2];
  struct cairn_fast_notes notes;
  __u64 has_notes;
  // The parts of this hand-over's stacks that are to be searched for generated code.
  struct searched_range searched[MOST_SEARCHED_RANGES];
  __u64 searched_count;
  __u64 next_searched;
  __u64 copied[COPIED_ADDRESSES];  // By a hash: the code that this hand-over has sent.
  __u64 code_end;                  // Of the copy that is being sent.
  __u64 kernel[CAIRN_MAX_KERNEL_DEPTH + 1];
  __u64 payload_bytes;
  __u8 payload[2 * CAIRN_MAX_PAYLOAD_BYTES];  // The excess spares the verifier a proof.
  struct cairn_record record;
  __u64 words[SLOT_WORDS];
};

struct slot_context {
  struct slot* slot;
};

// One for each CPU, and spares for events that interrupt or preempt another. Per-CPU values could
// not be this large.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, struct slot);
} slots SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct cairn_fast_tables));
} tables SEC(".maps");

static __always_inline struct slot* try_slot(__u32 index) {
  struct slot* slot = bpf_map_lookup_elem(&slots, &index);
  if (!slot || __sync_lock_test_and_set(&slot->busy, 1)) return 0;
  slot->record.slot = index;
  return slot;
}

static __always_inline struct slot* claim_slot(__u32 cpu) {
  for (__u32 spare = 0; spare < CAIRN_SLOTS_PER_CPU; spare++) {
    struct slot* slot = try_slot(spare * settings.cpu_limit + cpu);
    if (slot) return slot;
  }
  return 0;
}

static __always_inline void release_slot(struct slot* slot) {
  __sync_lock_test_and_set(&slot->busy, 0);
}

static __always_inline __u64 hash_of(__u64 address) {
  return address * 0x9e3779b97f4a7c15ULL >> 40;
}

static __always_inline __u64 user_word(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof word, (void*)address);
  return word;
}

// Returns zero on success. It also notes the pages past a jump to another stack, since a hand-over
// could not find them by itself.
VERIFIED_ONCE int move_window(struct slot* slot, __u64 start) {
  if (!slot) return 1;
  enum { LARGEST_USUAL_FRAME = 64 << 10 };
  const __u64 page = start & -(__u64)CAIRN_FAST_PAGE_BYTES;
  const __u64 bytes = CAIRN_FAST_PAGE_BYTES - (start & (CAIRN_FAST_PAGE_BYTES - 1));
  slot->window_bytes = 0;
  if (bpf_probe_read_user(slot->window, bytes, (void*)start)) return 1;
  if (start + CAIRN_FAST_PAGE_BYTES - slot->window_start > LARGEST_USUAL_FRAME)
    slot->has_left_first_stack = 1;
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
  const __u64* in_window = (void*)&slot->window[offset & (CAIRN_FAST_PAGE_BYTES - 1)];
  *word = *in_window;
  return 0;
}

int find_excerpt(struct slot* slot);

#define CAIRN_FAST_OTHER_RULE(walk) \
  (find_excerpt((struct slot*)(walk)) ? &((struct slot*)(walk))->excerpt.rule : 0)
#define CAIRN_FAST_ENTRY_COUNT settings.table_entries
#define CAIRN_FAST_LOOP(count, function, context) bpf_loop(count, function, context, 0)
#define CAIRN_FAST_NOTE_FRAME(walk, depth, sp) (((struct slot*)(walk))->frame_starts[depth] = (sp))
#include "unwind/fast/fast_walker.h"
