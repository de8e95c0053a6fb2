// Undoes what uprobes do to a thread, whichever tool set them. The kernel runs a probed instruction
// in a page of its own, and a uretprobe makes a function return to a trampoline in that page.
#pragma once

#include "capture/bpf/stack_access.h"

enum {
  MOST_RETURN_PROBES = 64,  // The kernel's own limit for one thread.
  UPROBE_SLOT_BYTES = RETURN_ADDRESS_BYTES ? 128 : 4,
  MOST_PUSHED_BY_TRAMPOLINE = 3 * RETURN_ADDRESS_BYTES,
  REPLACED_RETURN_WORDS = sizeof(struct cairn_replaced_return) / sizeof(__u64),
};

static __always_inline int has_met_uprobe(struct task_struct* task) {
  return bpf_core_field_exists(task->utask) && task->utask;
}

static __always_inline __u64 trampoline_of(struct task_struct* task) {
  return BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
}

// Puts the registers where the thread would be without the probe.
static __noinline int leave_uprobe_page(struct slot* slot, struct task_struct* task) {
  if (!bpf_core_field_exists(task->utask)) return 0;
  struct uprobe_task* probed = BPF_CORE_READ(task, utask);
  const __u64 pc = pc_of(&slot->registers);
  const __u64 stepped = pc - BPF_CORE_READ(probed, xol_vaddr);
  if (BPF_CORE_READ(probed, active_uprobe) && stepped <= UPROBE_SLOT_BYTES) {
    set_pc(&slot->registers, BPF_CORE_READ(probed, vaddr) + stepped);
    return 0;
  }
  const __u64 trampoline = trampoline_of(task);
  struct return_instance* innermost = BPF_CORE_READ(probed, return_instances);
  if (!innermost || pc - trampoline > UPROBE_SLOT_BYTES) return 0;
  // Once the kernel has handled the return, the innermost is that of a frame further out. Such a
  // frame is too far away, or still has the trampoline as its return address.
  const __u64 entry_sp = BPF_CORE_READ(innermost, stack);
  const __u64 pushed = entry_sp + RETURN_ADDRESS_BYTES - sp_of(&slot->registers);
  if (pushed > MOST_PUSHED_BY_TRAMPOLINE || (pushed && cairn_reader_word(entry_sp) == trampoline))
    return 0;
  set_pc(&slot->registers, BPF_CORE_READ(innermost, orig_ret_vaddr));
  set_sp(&slot->registers, entry_sp + RETURN_ADDRESS_BYTES);
  return 0;
}

// The slot's cursor is a return_instance, and `found` is the trampoline.
static long add_replaced_return(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  struct return_instance* instance = (void*)slot->cursor;
  if (!instance || !bpf_core_type_exists(struct return_instance)) return 1;
  __u64* words = &slot->words[slot->record.user_words & (CAIRN_FAST_MAX_DEPTH - 1)];
  *(struct cairn_replaced_return*)words =
      (struct cairn_replaced_return){BPF_CORE_READ(instance, stack) + RETURN_ADDRESS_BYTES,
                                     slot->found, BPF_CORE_READ(instance, orig_ret_vaddr)};
  slot->record.user_words += REPLACED_RETURN_WORDS;
  slot->cursor = (__u64)BPF_CORE_READ(instance, next);
  return 0;
}

static __always_inline void add_replaced_returns(struct slot* slot, struct task_struct* task) {
  if (!has_met_uprobe(task)) return;
  slot->cursor = (__u64)BPF_CORE_READ(task, utask, return_instances);
  slot->found = trampoline_of(task);
  struct slot_context context = {slot};
  bpf_loop(MOST_RETURN_PROBES, add_replaced_return, &context, 0);
}
