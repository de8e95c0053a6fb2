// Follows the forks and execs that the first programs have missed. Since Linux 7.0 a tracepoint's
// program can be preempted, and until it goes on, the kernel skips it on that CPU. Such a process
// has no command line or cgroups.
#pragma once

#include "capture/bpf/processes.h"

// This one is never preempted, since the run queue is locked.
SEC("raw_tp/sched_wakeup_new")
int on_missed_fork(__u64* arguments) {
  struct task_struct* child = (void*)arguments[0];
  const __u32 key = BPF_CORE_READ(child, tgid);
  const struct process* known = bpf_map_lookup_elem(&processes, &key);
  if (!known || known->identity != (__u64)BPF_CORE_READ(child, signal))
    follow_fork(bpf_get_current_task_btf(), child);
  return 0;
}

// To skip this one too, a second task must be preempted in it at the same time.
SEC("raw_tp/sched_process_exec")
int on_missed_exec(__u64* unused) {
  struct task_struct* task = bpf_get_current_task_btf();
  const struct process* known = current_process();
  if (!known || known->mm != (__u64)BPF_CORE_READ(task, mm)) follow_exec(task);
  return 0;
}
