// Records when recorded threads leave a CPU, are woken, and get a CPU again.
#pragma once

#include "capture/bpf/events.h"
#include "capture/bpf/interrupts.h"
#include "capture/bpf/paths.h"

static __always_inline struct slot* begin_switch(void* context, __u32 hook,
                                                 struct task_struct* task, __u32 state, __u64* mm) {
  const struct process* process = process_of(task, 0);
  struct slot* slot = process ? begin_event(context, hook - 1, task, process) : 0;
  if (!slot) return 0;
  *mm = process->mm;
  *(struct cairn_switch*)slot->payload = (struct cairn_switch){task->pid, state};
  slot->payload_bytes = sizeof(struct cairn_switch);
  return slot;
}

static __noinline int add_blocked_call(struct slot* slot) {
  const struct pt_regs* registers = (void*)bpf_task_pt_regs(bpf_get_current_task_btf());
  const __u64 number = system_call_number(registers);
  if (number != FUTEX && number != FLOCK && number != FCNTL) return 0;
  __u64 arguments[6];
  copy_arguments(registers, arguments);
  struct cairn_blocked_call* call = (void*)&slot->payload[sizeof(struct cairn_switch)];
  *call = (struct cairn_blocked_call){number, {arguments[0], arguments[1], arguments[2]}, {}};
  slot->payload_bytes += sizeof *call;
  if (number != FUTEX) return add_path_of_descriptor(slot, arguments[0]);
  bpf_probe_read_user(call->words, sizeof call->words, (void*)arguments[0]);
  return 0;
}

FINISHER_OF(on_switch);

SEC("tp_btf/sched_switch")
int on_switch(__u64* arguments) {
  pass_to_java_walker(arguments, &on_switch_finisher);
  if (!enabled) return 0;
  const __u8 preempted = arguments[0];
  const __u32 task_state = arguments[3];
  __u32 state = preempted || !task_state ? CAIRN_PREEMPTED : CAIRN_BLOCKED;
  if (task_state & TASK_DEAD) state = CAIRN_EXITED;
  __u64 mm = 0, next_mm = 0;
  struct slot* out = begin_switch(arguments, hooks.switch_out, (void*)arguments[1], state, &mm);
  struct slot* in = begin_switch(arguments, hooks.switch_in, (void*)arguments[2], 0, &next_mm);
  if (in) end_without_user_stack(in);
  if (out && state == CAIRN_BLOCKED) add_blocked_call(out);
  if (out) end_event(arguments, out, mm, &on_switch_finisher);
  return 0;
}

// The waker can be any task. One that is not recorded has no generation, so it hands over.
static __always_inline int record_wake(__u64* arguments, void* finisher) {
  struct task_struct* woken = (void*)arguments[0];
  const struct process* target = enabled ? process_of(woken, 0) : 0;
  if (!target) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const struct cairn_wake wake = {
      .pid = target->pid, .tid = thread_id(woken, target), .context = current_context(task)};
  struct process waker = {};
  const struct process* recorded = process_of(task, 0);
  if (recorded) {
    waker = copy_of(recorded);
  } else {
    identify(task, &waker);
    if (waker.pid != settings.recorder_pid) waker.mm = (__u64)BPF_CORE_READ(task, mm);
  }
  struct slot* slot = begin_event(arguments, hooks.wake - 1, task, &waker);
  if (!slot) return 0;
  struct cairn_wake* payload = (void*)slot->payload;
  *payload = wake;
  bpf_get_current_comm(payload->waker_name, sizeof payload->waker_name);
  slot->payload_bytes = sizeof wake;
  slot->wakes_parent = wake.context == CAIRN_IN_TASK && (__u64)woken == (__u64)task->real_parent;
  // An interrupt has nothing to do with the stack that it arrived on. But a softirq may deliver a
  // packet that this thread has just sent; the recorder decides.
  const int may_be_waker =
      wake.context == CAIRN_IN_TASK || (wake.context == CAIRN_IN_SOFTIRQ && recorded);
  end_event(arguments, slot, waker.pid && may_be_waker ? waker.mm : 0, finisher);
  return 0;
}

FINISHER_OF(on_wake);

SEC("tp_btf/sched_waking")
int on_wake(__u64* arguments) {
  pass_to_java_walker(arguments, &on_wake_finisher);
  return record_wake(arguments, &on_wake_finisher);
}

FINISHER_OF(on_first_wake);

SEC("tp_btf/sched_wakeup_new")
int on_first_wake(__u64* arguments) {
  pass_to_java_walker(arguments, &on_first_wake_finisher);
  return record_wake(arguments, &on_first_wake_finisher);
}

struct cairn_task_registers listed_task;  // Too large for the stack.

// A thread that blocked before the recording has no event, and /proc gives only its sp and pc.
SEC("iter/task")
int on_task_listed(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  const struct process* process = task ? process_of(task, 0) : 0;
  if (!process) return 0;
  struct user_registers registers = {};
  bpf_probe_read_kernel(&registers, sizeof registers, (void*)bpf_task_pt_regs(task));
  struct cairn_task_registers* listed = &listed_task;
  listed->tid = thread_id(task, process);
  listed->thread_pointer = thread_pointer(task);
  copy_in_dwarf_order(&registers, listed->registers);
  listed->registers[CAIRN_FAST_REGISTERS] = pc_of(&registers);
  if (is_64_bit(&registers)) bpf_seq_write(context->meta->seq, listed, sizeof *listed);
  return 0;
}
