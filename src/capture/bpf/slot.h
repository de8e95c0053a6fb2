// The scratch memory of one event.
#pragma once

#include "capture/bpf/machine.h"
#include "runtimes/hotspot/format.h"
#include "runtimes/states.h"
#include "unwind/excerpts/excerpt_format.h"
#include "unwind/fast/fast_walk_state.h"

enum {
  MOST_STACKS = 4,
  STACK_WINDOW_BYTES = 16 << 10,
  FAR_PAGES = 128,
  COPIED_ADDRESSES = 256,
  MOST_SEARCHED_RANGES = 64,
  GROUP_FRAMES = 8,
  MOST_GROUPS = 128,
  SLOT_WORDS = CAIRN_FAST_MAX_DEPTH + CAIRN_MAX_KERNEL_DEPTH + CAIRN_MAX_PAYLOAD_BYTES / 8 + 1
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
  // One read of the stack costs as much as a page of it, so more than is asked for is kept.
  __u64 window_start;
  __u64 window_bytes;
  __u8 window[STACK_WINDOW_BYTES + 8];
  // The last walk ended at `root`, and found all pages from `present` up to there in memory.
  __u64 present, root;
  __u64 unbroken_from;  // Since this address, each window has followed on from the last.
  __u64 has_left_first_stack;
  struct far_page far_pages[FAR_PAGES];  // By page number. They outlive the event.
  __u64 cursor;
  __u64 range_end;
  __u64 left;
  __u64 found;
  __u64 list_head;
  struct cairn_wine_thread wine;
  struct cairn_label_search labels;
  struct cairn_go_thread go;
  struct cairn_hotspot_walk java;
  __u32 runs_jvm;
  __u32 java_frames;
  __u64 java_barrier;  // The frame pointer of a virtual thread's, or zero.
  __u64 next_early_wake;
  __u64 passed_by;  // The context of the program that has passed the event on; see finishers.bpf.c.
  __u64 origin;     // The process itself, or the ancestor that last called exec.
  __u64 losses;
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
  // The outer frames of the last walked stack that the recorder has had; see shared_frames.h.
  __u64 sent_frames;
  __u64 sent_groups[MOST_GROUPS][GROUP_FRAMES];
  __u64 kernel[CAIRN_MAX_KERNEL_DEPTH + 1];
  __u64 payload_bytes;
  __u8 payload[2 * CAIRN_MAX_PAYLOAD_BYTES];  // The excess spares the verifier a proof.
  struct cairn_record record;
  __u64 words[SLOT_WORDS];
  // No section is longer than this, so the verifier sees that any fits after any of the words.
  __u64 frame_starts[CAIRN_FAST_MAX_DEPTH];
};

#define SLOT_OF(pointer, member) container_of(pointer, struct slot, member)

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
