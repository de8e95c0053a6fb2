// Whether an NMI has come while the kernel was still saving a task's user registers. Those are then
// partly of an earlier entry, and would lead to an earlier stack.
#pragma once

#include <linux/types.h>

// `saved` is the address of the registers, which are pushed at the top of the task's kernel stack.
static inline int cairn_is_entering_kernel(__u64 code_segment, __u64 sp, __u64 saved) {
  enum { SAVED_BYTES = 21 * 8, ENTRY_AREA_SHIFT = 39 };
  const __u64 entry_area = 0xfffffe0000000000ULL;  // It holds each CPU's stack for interrupts.
  if (code_segment & 3) return 0;
  // A system call begins on the user's stack, and then holds the root of the page tables in sp.
  return sp >> 56 != 0xff || sp >> ENTRY_AREA_SHIFT == entry_area >> ENTRY_AREA_SHIFT ||
         sp - saved - 1 < SAVED_BYTES;
}
