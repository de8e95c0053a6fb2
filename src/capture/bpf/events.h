// Records an event with its stack, walked here if the tables allow and else handed over.
#pragma once

#include "capture/bpf/excerpts.h"
#include "capture/bpf/hand_over.h"
#include "capture/bpf/labels.h"
#include "capture/bpf/processes.h"
#include "capture/bpf/sending.h"
#include "capture/bpf/shared_frames.h"

struct cairn_probe probes[CAIRN_MAX_PROBES];
struct cairn_hooks hooks;
__u64 lost_moves;
__u32 enabled;
__u32 has_finishers;
__u32 has_java_walkers;

// It comes first in each program that walks, and may not return.
static __always_inline void pass_to_java_walker(void* context, void* counterparts) {
#ifndef CAIRN_WALKS_JAVA
  if (has_java_walkers) bpf_tail_call(context, counterparts, CAIRN_JAVA_WALKER);
#endif
}

static __always_inline void take_chain(void* context, struct slot* slot, __u8 type) {
  const long bytes =
      bpf_get_stack(context, slot->words, CAIRN_MAX_KERNEL_DEPTH * sizeof(__u64), BPF_F_USER_STACK);
  slot->record.type = type;
  slot->record.user_words = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

VERIFIED_ONCE int walk_user_stack(struct slot* slot) {
  if (!slot) return 0;
  const __u32 zero = 0;
  struct cairn_fast_context context = {bpf_map_lookup_elem(&tables, &zero), &slot->walk,
                                       slot->words};
  if (!context.tables) return 0;
  slot->window_start = sp_of(&slot->registers);
  slot->window_bytes = slot->has_left_first_stack = 0;
  slot->walk.pc = pc_of(&slot->registers);
  slot->walk.unknown = 0;
  copy_in_dwarf_order(&slot->registers, slot->walk.registers);
  const __u32 most =
      settings.max_depth < CAIRN_FAST_MAX_DEPTH ? settings.max_depth : CAIRN_FAST_MAX_DEPTH;
  const enum cairn_fast_result result =
      cairn_fast_walk_stack(&context, slot->record.generation, most);
  slot->record.user_words = slot->walk.depth;
  slot->record.type = result == CAIRN_FAST_WHOLE ? CAIRN_RECORD_WHOLE : CAIRN_RECORD_TOO_DEEP;
  if (result != CAIRN_FAST_WHOLE && slot->walk.depth != settings.max_depth) return 0;
  slot->present = slot->unbroken_from;
  slot->root = slot->walk.registers[CAIRN_FAST_SP];
  leave_out_shared_frames(slot);
  return 1;
}

// Readies the slot for a hand-over, and renews the process's generation if it has been retired.
static __noinline int read_notes(struct slot* slot) {
  const __u32 zero = 0, generation = slot->record.generation;
  const struct cairn_fast_tables* all = bpf_map_lookup_elem(&tables, &zero);
  if (!all) return 0;
  const __u64 index = bounded(generation & (CAIRN_FAST_SPACES - 1), CAIRN_FAST_SPACES - 1);
  const int is_published = all->spaces[index].serial && all->spaces[index].generation == generation;
  slot->notes = all->notes[index];
  struct process* process = current_process();
  if (process && slot->notes.retired == process->generation) begin_generation(process);
  slot->has_notes = is_published || !process || !process->may_generate_code;
  if (!is_published) slot->notes.generated[0].bytes = 0;
  return 0;
}

// A child of vfork runs on its parent's stack. Its exec or exit wakes the parent before it leaves
// that memory, and the parent then writes over the child's frames.
static __always_inline int has_given_stack_back(struct task_struct* task, __u64 mm) {
  if ((__u64)task->real_parent->mm != mm || task->vfork_done) return 0;
  const __u64 call = system_call_number((void*)bpf_task_pt_regs(task));
  return call == EXECVE || call == EXECVEAT || task->flags & PF_EXITING;
}

// Word by word, which is faster than a helper's call.
static __always_inline void copy_user_registers(struct task_struct* task,
                                                struct user_registers* to) {
  const volatile __u64* from = (void*)bpf_task_pt_regs(task);
#pragma unroll
  for (__u32 i = 0; i < sizeof *to / sizeof *from; i++) ((__u64*)to)[i] = from[i];
}

static __always_inline void take_user_stack(void* context, struct slot* slot,
                                            struct task_struct* task, __u64 mm) {
  slot->record.type = CAIRN_RECORD_NO_USER_STACK;
  if (!mm || (__u64)task->mm != mm || (task->flags & (PF_KTHREAD | PF_IO_WORKER))) return;
  if (!slot->wakes_parent && has_given_stack_back(task, mm)) return;
  copy_user_registers(task, &slot->registers);
  if (!pc_of(&slot->registers)) return;  // A worker that the kernel runs inside the process.
  begin_java_frames(slot);
  if (!is_64_bit(&slot->registers)) {
    take_chain(context, slot, CAIRN_RECORD_32_BIT_CHAIN);
  } else if (settings.plain_frame_pointers) {
    take_chain(context, slot, CAIRN_RECORD_CHAIN);
  } else {
    if (has_met_uprobe(task)) leave_uprobe_page(slot, task);
    if (!walk_user_stack(slot)) {
      read_notes(slot);
      hand_over(slot);
    }
  }
  if (may_have_labels(slot)) take_labels(slot);
  add_java_frames(slot);
}

static __always_inline const struct cairn_probe* probe_at(__u64 index) {
  return &probes[bounded(index, CAIRN_MAX_PROBES - 1)];
}

static __always_inline __u32 thread_id(struct task_struct* task, const struct process* process) {
  return task->pid == task->tgid ? process->pid : id_in_namespace(task, process->level);
}

// Null if the event is lost. Otherwise the caller adds the payload, and calls end_event.
static __always_inline struct slot* begin_event(void* context, __u32 index,
                                                struct task_struct* task,
                                                const struct process* process) {
  const __u32 cpu = bpf_get_smp_processor_id();
  struct slot* slot = claim_slot(cpu);
  if (!slot) {
    count_loss(index);
    return 0;
  }
  struct cairn_record* record = &slot->record;
  record->type = CAIRN_RECORD_NO_STACK;
  record->probe = index;
  record->user_words = record->kernel_words = 0;
  record->time = bpf_ktime_get_ns();
  record->pid = process->pid;
  slot->origin = process->origin;
  record->tid = thread_id(task, process);
  record->cpu = cpu;
  record->generation_start = *(const volatile __u64*)&process->generation_start;
  record->generation = *(const volatile __u32*)&process->generation;
  record->period = record->address = slot->payload_bytes = 0;
  record->section_words = record->shared_frames = 0;
  slot->kernel_sp = slot->copied_page = slot->old_page = slot->wakes_parent = 0;
  if (probe_at(index)->flags & CAIRN_PROBE_KERNEL_STACK) {
    const long bytes =
        bpf_get_stack(context, slot->kernel, CAIRN_MAX_KERNEL_DEPTH * sizeof(__u64), 0);
    if (bytes > 0) record->kernel_words = (__u64)bytes / sizeof(__u64);
  }
  return slot;
}

// `mm` is the address space that the recorder knows the current task by. This may not return, so it
// must be the last thing that a program does.
static __always_inline void end_event(void* context, struct slot* slot, __u64 mm, void* finisher) {
  if (probe_at(slot->record.probe)->flags & CAIRN_PROBE_USER_STACK) {
    take_user_stack(context, slot, bpf_get_current_task_btf(), mm);
  }
  if (has_finishers) {
    slot->passed_by = (__u64)context;
    bpf_tail_call(context, finisher, CAIRN_FINISHER);
    slot->passed_by = 0;
  }
  end_without_user_stack(slot);
}

// Begins an event of the current task, if that is recorded.
static __always_inline struct slot* begin_own_event(void* context, __u32 index, __u64* mm) {
  if (!enabled) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct process who = {};
  const struct process* process = process_of(task, 0);
  if (process) {
    who = copy_of(process);
  } else if (!(probe_at(index)->flags &
               (CAIRN_PROBE_ANY_TASK | (task->tgid ? 0 : CAIRN_PROBE_IDLE_TASK)))) {
    return 0;
  }
  *mm = who.mm;
  return begin_event(context, index, task, &who);
}
