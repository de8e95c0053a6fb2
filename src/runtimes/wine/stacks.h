// Wine gives a thread two stacks. Windows code runs on one, and calls into Unix switch to the
// other.
#pragma once

#include "capture/bpf/slot.h"

// The first three count words of the thread environment block.
enum { TEB_STACK_BASE = 1, TEB_STACK_LIMIT = 2, TEB_SELF = 6, MAX_UNIX_STACK_BYTES = 128 << 10 };

// Unless it is set otherwise, the Unix stack is this large and lies just above the other.
enum { WINE_UNIX_STACK_BYTES = 1 << 20 };

// Sets the bounds of the Windows stack from the thread's TEB; they are empty if it has none.
static __always_inline void find_windows_stack(struct slot* slot, struct task_struct* task) {
  const __u64 teb = windows_thread_pointer(task);
  slot->windows_low = slot->windows_top = 0;
  if (!teb || bpf_probe_read_user(slot->teb, sizeof slot->teb, (void*)teb)) return;
  if (slot->teb[TEB_SELF] != teb) return;
  slot->windows_low = slot->teb[TEB_STACK_LIMIT];
  slot->windows_top = slot->teb[TEB_STACK_BASE];
}

static __always_inline int is_on_windows_stack(const struct slot* slot, __u64 address) {
  return address >= slot->windows_low && address < slot->windows_top;
}

// Zero if the address is on neither stack.
static __always_inline __u64 wine_stack_top(const struct slot* slot, __u64 address) {
  const __u64 top = slot->windows_top;
  if (is_on_windows_stack(slot, address)) return top;
  return top && address - top < WINE_UNIX_STACK_BYTES ? top + WINE_UNIX_STACK_BYTES : 0;
}

static long look_for_windows_sp(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  __u64 word = 0;
  if (cairn_fast_read(&slot->walk, slot->cursor, &word)) {
    slot->cursor = (slot->cursor | (CAIRN_FAST_PAGE_BYTES - 1)) + 1;
    return 0;
  }
  slot->cursor += sizeof word;
  if (word <= slot->windows_low || word >= slot->found) return 0;
  // A return address lies just below the real one. Stale pointers lead far down, into zeros.
  __u64 below = 0;
  bpf_probe_read_user(&below, sizeof below, (void*)word - sizeof below);
  if (below) slot->found = word;
  return 0;
}

// Where Wine saves the Windows stack pointer differs between its versions, but it is on the Unix
// stack. So the lowest pointer from there into the Windows stack is at or below it.
static __noinline __u64 windows_sp(struct slot* slot, __u64 sp, __u64 end) {
  slot->cursor = sp & ~7ULL;
  slot->found = slot->windows_top;
  struct slot_context context = {slot};
  const __u64 bytes = end - sp < MAX_UNIX_STACK_BYTES ? end - sp : MAX_UNIX_STACK_BYTES;
  bpf_loop(bytes / sizeof(__u64), look_for_windows_sp, &context, 0);
  return slot->found < slot->windows_top ? slot->found : 0;
}
