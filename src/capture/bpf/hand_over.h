// Sends a thread's live stack to the recorder, page by page.
#pragma once

#include "capture/bpf/code_copies.h"
#include "capture/bpf/copied_page.h"
#include "capture/bpf/uprobe_page.h"

enum {
  MAX_STACK_BYTES = 8 << 20,
  // For a stack whose top is not known: that of a fiber.
  UNKNOWN_STACK_BYTES = 256 << 10,
  MAX_SIGNAL_FRAME_BYTES = 16 << 10,
  // Of the thread's own stack, while it runs on another.
  LEFT_STACK_BYTES = 64 << 10,
  MOST_FAR_PAGES_SENT = 48,
};

static long send_page(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  const __u64 address = slot->cursor;
  if (address == slot->range_end) return 1;
  slot->cursor += CAIRN_FAST_PAGE_BYTES;
  // Most pages above a fiber's stack were never touched, and a discarded piece still fills the
  // ring.
  if (is_page_absent(slot, address)) return 0;
  struct cairn_piece* piece = bpf_ringbuf_reserve(&hand_overs, sizeof *piece, 0);
  if (!piece) {
    slot->cursor = address;
    return 0;
  }
  piece->type = CAIRN_RECORD_PIECE;
  piece->slot = slot->record.slot;
  piece->time = slot->record.time;
  piece->address = address;
  if (read_stack_page(slot, piece)) {
    bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
  } else {
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
  }
  return 0;
}

static __always_inline int is_on_signal_stack(struct task_struct* task, __u64 sp) {
  return sp - task->sas_ss_sp < task->sas_ss_size;
}

static __always_inline __u64 bytes_to_top(struct task_struct* task, __u64 sp) {
  __u64 bytes = BPF_CORE_READ(task, mm, start_stack) + sizeof(__u64) - sp;
  if (thread_pointer(task) - sp < bytes) bytes = thread_pointer(task) - sp;
  if (is_on_signal_stack(task, sp)) bytes = task->sas_ss_sp + task->sas_ss_size - sp;
  return bytes;
}

static __always_inline __u64 bytes_to_send(struct slot* slot, __u64 sp) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 tls = thread_pointer(task);
  const __u64 go_top = cairn_go_stack_top(&slot->go, tls, sp);
  const __u64 top = go_top ? go_top : cairn_wine_stack_top(&slot->wine, sp);
  const __u64 bytes = top ? top - 1 - sp : bytes_to_top(task, sp);
  if (bytes <= MAX_STACK_BYTES) return bytes;
  if (slot->record.type == CAIRN_RECORD_HAND_OVER) {
    slot->record.type = CAIRN_RECORD_LIMITED_HAND_OVER;
  }
  const int is_known = bytes < 16 * MAX_STACK_BYTES && task->pid == task->tgid && bytes != tls - sp;
  return is_known ? MAX_STACK_BYTES : UNKNOWN_STACK_BYTES;
}

// Leaves the cursor at the end of what it sent.
VERIFIED_ONCE int send_range(struct slot* slot, __u64 start, __u64 bytes) {
  if (!slot) return 0;
  if (bpf_ringbuf_query(&hand_overs, BPF_RB_AVAIL_DATA) + bytes > settings.hand_over_budget_bytes) {
    slot->record.type = CAIRN_RECORD_OVERLOAD;
  }
  if (slot->record.type == CAIRN_RECORD_OVERLOAD) return 0;
  slot->cursor = start & -(__u64)CAIRN_FAST_PAGE_BYTES;
  struct slot_context context = {slot};
  const __u64 pages = (start + bytes - slot->cursor) / CAIRN_FAST_PAGE_BYTES + 1;
  slot->range_end = slot->cursor + pages * CAIRN_FAST_PAGE_BYTES;
  bpf_loop(2 * pages + MOST_TRIES_OF_LOCK, send_page, &context, 0);
  if (slot->cursor != slot->range_end) slot->record.type = CAIRN_RECORD_OVERLOAD;
  return 0;
}

static __always_inline int is_in_first_stack(const struct slot* slot, __u64 address) {
  const __u64 start = slot->stacks[0] & -(__u64)CAIRN_FAST_PAGE_BYTES;
  return address - start < slot->first_stack_end - start;
}

// The first stack often holds the others.
static long send_stack(__u32 index, struct slot_context* context) {
  struct slot* slot = context->slot;
  const __u64 sp = slot->stacks[index & (MOST_STACKS - 1)];
  if (!sp || (index && sp >= slot->stacks[0] && is_in_first_stack(slot, sp))) return 0;
  send_range(slot, sp - RED_ZONE_BYTES, bytes_to_send(slot, sp) + RED_ZONE_BYTES);
  if (!index) slot->first_stack_end = slot->cursor;
  search_later(slot, sp, index ? SEARCHED_OF_OTHER_STACK : SEARCHED_OF_FIRST_STACK);
  return 0;
}

static long send_far_page(__u32 index, struct slot_context* context) {
  struct slot* slot = context->slot;
  const struct far_page* page = &slot->far_pages[index & (FAR_PAGES - 1)];
  if (page->thread != slot->record.tid || is_in_first_stack(slot, page->address)) return 0;
  send_range(slot, page->address, 0);
  search_later(slot, page->address, CAIRN_FAST_PAGE_BYTES);
  return --slot->left == 0;
}

static __always_inline __u64 own_stack_top(struct task_struct* task) {
  return task->pid == task->tgid ? BPF_CORE_READ(task, mm, start_stack) : thread_pointer(task);
}

static long note_own_stack(struct task_struct* task, struct vm_area_struct* mapping,
                           struct slot_context* context) {
  context->slot->own_stack[0] = mapping->vm_start;
  context->slot->own_stack[1] = mapping->vm_end;
  return 0;
}

// The bounds tell a large generated frame from the way to another stack, and why a walk breaks in
// generated code. They cost a lock, so processes without such code go without.
static __noinline int find_own_stack(struct slot* slot) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct slot_context context = {slot};
  slot->own_stack[0] = slot->own_stack[1] = 0;
  if (has_generated_code(slot))
    bpf_find_vma(task, own_stack_top(task), note_own_stack, &context, 0);
  return 0;
}

// The stack may have been entered by a call from another one. That is most often the thread's own.
// Any others are known only from where the fast walker has been.
VERIFIED_ONCE int send_linked_stacks(struct slot* slot) {
  if (!slot) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 top = own_stack_top(task);
  if (top && !is_in_first_stack(slot, top) && !is_on_signal_stack(task, slot->stacks[0])) {
    send_range(slot, top - LEFT_STACK_BYTES, LEFT_STACK_BYTES);
    search_later(slot, top - SEARCHED_OF_OTHER_STACK, SEARCHED_OF_OTHER_STACK);
  }
  slot->left = MOST_FAR_PAGES_SENT;
  struct slot_context context = {slot};
  bpf_loop(FAR_PAGES, send_far_page, &context, 0);
  return 0;
}

// The runtime's records lead from one of its stacks to the other.
static __always_inline void add_go_stacks(struct slot* slot, __u64 tls) {
  const struct cairn_go_thread* go = &slot->go;
  const int on_goroutine = cairn_go_is_on_goroutine(go, slot->stacks[0]);
  if (on_goroutine && cairn_go_is_pure(go, tls)) return;
  if (!on_goroutine) slot->stacks[2] = cairn_go_suspended_sp(go, RED_ZONE_BYTES);
  // C code may have called the goroutine.
  if (!cairn_go_is_pure(go, tls)) slot->stacks[3] = cairn_reader_word(go->g0 + CAIRN_GO_G_SAVED_SP);
  send_range(slot, go->g, CAIRN_GO_G_SAVED_PC);
  if (on_goroutine) return;
  send_range(slot, go->g0 + CAIRN_GO_G_M, 0);
  send_range(slot, go->m, CAIRN_GO_M_CURRENT_G);
}

static long look_for_signal_frame(__u32 round, struct slot_context* context) {
  struct slot* slot = context->slot;
  __u64 word = 0;
  slot->cursor += sizeof word;
  if (!cairn_fast_read(&slot->walk, slot->cursor, &word) && word == SIGNAL_FRAME_MARK) {
    bpf_probe_read_user(&slot->found, sizeof word, (void*)slot->cursor + SIGNAL_FRAME_SP_OFFSET);
  }
  return 0;
}

// The outermost signal frame on an alternate stack holds the stack pointer that it interrupted.
static __always_inline __u64 interrupted_sp(struct slot* slot, struct task_struct* task, __u64 sp) {
  const __u64 top = task->sas_ss_sp + task->sas_ss_size;
  slot->cursor = (top - sp > MAX_SIGNAL_FRAME_BYTES ? top - MAX_SIGNAL_FRAME_BYTES : sp) & ~7ULL;
  slot->found = 0;
  struct slot_context context = {slot};
  bpf_loop((top - slot->cursor) / sizeof(__u64) - 1, look_for_signal_frame, &context, 0);
  return slot->found;
}

static __always_inline void send_wine_frame(struct slot* slot, __u64 address) {
  if (cairn_wine_is_on_windows_stack(&slot->wine, address)) return;
  send_range(slot, address - WINE_FRAME_BYTES, 2 * WINE_FRAME_BYTES);
}

VERIFIED_ONCE int add_wine_stacks(struct slot* slot) {
  if (!slot) return 0;
  const __u64 sp = slot->stacks[0];
  if (cairn_wine_is_on_windows_stack(&slot->wine, sp)) {
    send_wine_frame(slot, slot->walk.registers[WINE_FIRST_FRAME_REGISTER]);
    send_wine_frame(slot, slot->walk.registers[WINE_SECOND_FRAME_REGISTER]);
  } else if (!is_on_signal_stack(bpf_get_current_task_btf(), sp)) {
    slot->stacks[1] = cairn_wine_windows_sp(&slot->wine, sp, bytes_to_send(slot, sp));
  }
  return 0;
}

// Leaves the record as a hand-over, or as an overload with the frames walked so far.
VERIFIED_ONCE int hand_over(struct slot* slot) {
  if (!slot) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 reached = slot->walk.registers[CAIRN_FAST_SP];
  copy_in_dwarf_order(&slot->registers, slot->walk.registers);
  const __u64 sp = slot->walk.registers[CAIRN_FAST_SP];
  slot->record.type = CAIRN_RECORD_HAND_OVER;
  slot->stacks[0] = sp;
  // The walk may have crossed to a second stack, or be about to.
  slot->stacks[1] = is_on_signal_stack(task, sp) ? interrupted_sp(slot, task, sp) : reached;
  slot->stacks[2] = slot->stacks[3] = slot->searched_count = 0;
  cairn_go_find_thread(&slot->go, thread_pointer(task), go_register(&slot->registers));
  if (slot->go.g) add_go_stacks(slot, thread_pointer(task));
  cairn_wine_find_thread(&slot->wine, windows_thread_pointer(task));
  if (slot->wine.top) add_wine_stacks(slot);
  struct slot_context context = {slot};
  bpf_loop(MOST_STACKS, send_stack, &context, 0);
  if (!slot->go.m && !slot->wine.top) send_linked_stacks(slot);

  if (slot->record.type != CAIRN_RECORD_OVERLOAD) {
    send_generated_code(slot);
    copy_in_dwarf_order(&slot->registers, slot->words);
    slot->words[CAIRN_FAST_REGISTERS] = pc_of(&slot->registers);
    find_own_stack(slot);
    slot->words[CAIRN_FAST_REGISTERS + 1] = slot->own_stack[0];
    slot->words[CAIRN_FAST_REGISTERS + 2] = slot->own_stack[1];
    slot->words[CAIRN_FAST_REGISTERS + 3] =
        slot->walk.pc | (slot->walk.exact ? CAIRN_FRAME_EXACT : 0);
    slot->record.user_words = CAIRN_FAST_REGISTERS + 4;
    add_replaced_returns(slot, task);
  } else if (slot->record.user_words == 0) {
    slot->words[0] = pc_of(&slot->registers) | CAIRN_FRAME_EXACT;
    slot->record.user_words = 1;
  }
  return 0;
}
