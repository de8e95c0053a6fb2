// Says whether the code that fired an event ran for the current task, or interrupted it.
#pragma once

#include "capture/bpf/machine.h"

// A bit of the kernel's preempt count.
enum { SERVING_SOFTIRQ = 0x100 };

// aarch64 keeps the count in the task. x86-64 keeps it among the variables of each CPU, whose
// addresses BPF is told only with CONFIG_KALLSYMS_ALL. The CPU's run queue is one of them too, and
// the task leads to that. Returns zero on success.
static __always_inline long read_preempt_count(struct task_struct* task, __u32* count) {
  if (bpf_core_field_exists(task->thread_info.preempt_count)) {
    *count = task->thread_info.preempt_count;
    return 0;
  }
  if (!settings.preempt_count.from_run_queue || !bpf_core_field_exists(task->se.cfs_rq)) return 1;
  struct rq* queue = BPF_CORE_READ(task, se.cfs_rq, rq);
  if (!queue || BPF_CORE_READ(queue, cpu) != (int)bpf_get_smp_processor_id()) return 1;
  return bpf_probe_read_kernel(count, sizeof *count,
                               (void*)queue + settings.preempt_count.from_run_queue);
}

static __always_inline enum cairn_context current_context(struct task_struct* task) {
  __u32 count = 0;
  if (read_preempt_count(task, &count)) return CAIRN_IN_UNKNOWN;
  if (count & settings.preempt_count.hardirq_mask) return CAIRN_IN_HARDIRQ;
  // A real-time kernel counts softirqs in the task.
  if (bpf_core_field_exists(task->softirq_disable_cnt)) count = task->softirq_disable_cnt;
  return count & SERVING_SOFTIRQ ? CAIRN_IN_SOFTIRQ : CAIRN_IN_TASK;
}
