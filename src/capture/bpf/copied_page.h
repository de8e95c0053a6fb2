// After a fork, the first write to a page of the stack makes the kernel copy it, and for a moment
// neither page is mapped. A sample in that moment finds the fault's record on the kernel's stack,
// and reads the old page through the kernel's own mapping of all memory.
#pragma once

#include "capture/bpf/stack_access.h"

enum { MOST_WORDS_ABOVE_FAULT = 512, ENTRIES_IN_PAGE_TABLE = 512, PAGE_IS_PRESENT = 1 };

static __always_inline __u64 kernel_word(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, (void*)address);
  return word;
}

#define FAULT_FIELD(fault, field) \
  kernel_word((fault) + bpf_core_field_offset(struct vm_fault, field))

static long look_for_fault(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 fault = slot->kernel_sp + round * sizeof(__u64);
  if (fault >= (__u64)bpf_task_pt_regs(task)) return 1;
  const __u64 address = FAULT_FIELD(fault, address);
  if ((__s64)address <= 0 || address % CAIRN_FAST_PAGE_BYTES) return 0;
  const __u64 old_entry = FAULT_FIELD(fault, orig_pte);
  const __u64 entry = FAULT_FIELD(fault, pte);
  const __u64 table = entry & -(__u64)CAIRN_FAST_PAGE_BYTES;
  const struct vm_area_struct* mapping = (void*)FAULT_FIELD(fault, vma);
  if (!(old_entry & PAGE_IS_PRESENT) || kernel_word(entry) != 0 ||
      entry - table != address / CAIRN_FAST_PAGE_BYTES % ENTRIES_IN_PAGE_TABLE * sizeof(__u64) ||
      (__u64)BPF_CORE_READ(mapping, vm_mm) != (__u64)task->mm) {
    return 0;
  }
  // The page table is known by both of its addresses, which gives the distance between the two.
  slot->copied_page = address;
  slot->old_page = table - (kernel_word(FAULT_FIELD(fault, pmd)) & PHYSICAL_PAGE_MASK) +
                   (old_entry & PHYSICAL_PAGE_MASK);
  return 1;
}

// A large frame can have thousands of absent pages, so this searches only once for each event.
VERIFIED_ONCE int find_page_being_copied(struct slot* slot) {
  if (!slot || !slot->kernel_sp) return 0;
  struct slot_context context = {slot};
  bpf_loop(MOST_WORDS_ABOVE_FAULT, look_for_fault, &context, 0);
  slot->kernel_sp = 0;
  return 0;
}

static __always_inline int is_page_absent(struct slot* slot, __u64 address) {
  __u8 byte = 0;
  if (!bpf_probe_read_user(&byte, sizeof byte, (void*)address)) return 0;
  find_page_being_copied(slot);
  return address != slot->copied_page;
}

// Returns zero on success.
static __always_inline long read_stack_page(struct slot* slot, struct cairn_piece* piece) {
  if (!bpf_probe_read_user(piece->bytes, sizeof piece->bytes, (void*)piece->address)) return 0;
  if (piece->address != slot->copied_page) return 1;
  return bpf_probe_read_kernel(piece->bytes, sizeof piece->bytes, (void*)slot->old_page);
}
