// After a fork, the first write to a page of the stack makes the kernel copy it, and for a moment
// the page is not mapped. So that a sample in that moment has its stack, the page is saved
// beforehand.
#pragma once

#include "capture/bpf/processes.h"
#include "capture/bpf/slot.h"

struct copied_page {
  __u64 thread;
  __u64 pc;
  __u64 address;
  __u8 bytes[CAIRN_FAST_PAGE_BYTES];
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct copied_page);
} copied_pages SEC(".maps");

// Only x86 has this tracepoint, so the recorder attaches it where it can.
SEC("raw_tp/page_fault_user")
int on_user_fault(struct bpf_raw_tracepoint_args* fault) {
  enum { WRITE_TO_PRESENT_PAGE = 3, NEAR_TOP_OF_STACK = 64 << 10 };
  if ((fault->args[2] & WRITE_TO_PRESENT_PAGE) != WRITE_TO_PRESENT_PAGE) return 0;
  const __u64 thread = bpf_get_current_pid_tgid();
  const __u32 zero = 0, process = thread >> 32;
  struct copied_page* page = bpf_map_lookup_elem(&copied_pages, &zero);
  if (!page || !bpf_map_lookup_elem(&processes, &process)) return 0;
  struct user_registers registers = {};
  bpf_probe_read_kernel(&registers, sizeof registers, (void*)fault->args[1]);
  if (fault->args[0] + CAIRN_FAST_PAGE_BYTES - sp_of(&registers) > NEAR_TOP_OF_STACK) return 0;
  page->pc = pc_of(&registers);
  page->address = fault->args[0] & -(__u64)CAIRN_FAST_PAGE_BYTES;
  page->thread =
      bpf_probe_read_user(page->bytes, sizeof page->bytes, (void*)page->address) ? 0 : thread;
  return 0;
}

// Returns zero on success.
static __always_inline long read_stack_page(struct slot* slot, struct cairn_piece* piece) {
  const __u64 address = piece->address;
  if (!bpf_probe_read_user(piece->bytes, sizeof piece->bytes, (void*)address)) return 0;
  const __u32 zero = 0;
  const struct copied_page* page = bpf_map_lookup_elem(&copied_pages, &zero);
  if (!page || page->address != address || page->pc != pc_of(&slot->registers) ||
      page->thread != bpf_get_current_pid_tgid()) {
    return 1;
  }
  return bpf_probe_read_kernel(piece->bytes, sizeof piece->bytes, page->bytes);
}
