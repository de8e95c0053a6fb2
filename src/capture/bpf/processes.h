// Keeps the set of recorded processes, and the generation of each one's executable mappings.
//
// A generation stands for the mappings as they were when it began. A process takes a new one when
// it maps code. If that is missed, the recorder sees a mapping that is younger than the generation:
// it then marks the walks that passed through it, and retires the generation.
#pragma once

#include "capture/bpf/machine.h"

struct process {
  __u64 identity;  // Tells it from an earlier process with its ID.
  __u64 mm;        // Differs from the task's in the middle of exec and exit.
  __u32 pid;       // In the recorder's namespace.
  __u32 level;     // Of that namespace.
  __u32 generation;
  __u32 may_generate_code;
  __u64 origin;  // As in a slot.
  __u64 generation_start;
  __u64 cgroups;  // The set that the recorder was last told of, for it or an ancestor; or zero.
};

// By the kernel's own process ID.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, MOST_PROCESSES);
  __type(key, __u32);
  __type(value, struct process);
} processes SEC(".maps");

// By process ID in the recorder's namespace, which is all that the recorder knows.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __type(key, __u32);
  __type(value, __u32);
} wanted SEC(".maps");

__u32 last_generation;
// How often a process was left out because the map had no room.
__u64 unfollowed;
__u32 pid_to_hold;  // See command_hold.h.

static __always_inline struct process* add_process(__u32 key, const struct process* process,
                                                   __u64 flags) {
  enum { NO_MEMORY = -12, MAP_IS_FULL = -7 };
  const int result = bpf_map_update_elem(&processes, &key, process, flags);
  if (result == MAP_IS_FULL || result == NO_MEMORY) __sync_fetch_and_add(&unfollowed, 1);
  return bpf_map_lookup_elem(&processes, &key);
}

// The time is written last and read first, so it is never later than its generation's true start.
static __always_inline void begin_generation(struct process* process) {
  process->generation = __sync_fetch_and_add(&last_generation, 1) + 1;
  __sync_lock_test_and_set(&process->generation_start, bpf_ktime_get_ns());
}

static __always_inline struct process copy_of(const struct process* process) {
  const __u64 generation_start = *(const volatile __u64*)&process->generation_start;
  barrier();
  struct process copy = *process;
  copy.generation_start = generation_start;
  return copy;
}

static __always_inline struct process* current_process(void) {
  const __u32 key = bpf_get_current_pid_tgid() >> 32;
  return bpf_map_lookup_elem(&processes, &key);
}

static __always_inline struct upid* number_at(struct pid* pid, __u32 level) {
  return (void*)pid + bpf_core_field_offset(struct pid, numbers) +
         level * bpf_core_type_size(struct upid);
}

// Zero if the task is outside the namespace, or nearly gone.
static __always_inline __u32 id_in_namespace(struct task_struct* task, __u32 level) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  if (!pid || BPF_CORE_READ(pid, level) < level) return 0;
  struct upid* number = number_at(pid, level);
  return BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace ? BPF_CORE_READ(number, nr)
                                                                      : 0;
}

// It must be sure to get a SIGCONT, also if the recorder is killed, and must not notice that. A
// change of user clears the signal that it gets at its parent's death.
static __noinline int can_be_held(const struct process* process) {
  enum { SIGCONT = 18, SIGNAL_GROUP_EXIT = 4 };
  struct task_struct* task = bpf_get_current_task_btf();
  struct task_struct* parent = BPF_CORE_READ(task, real_parent, group_leader);
  struct sighand_struct* handlers = BPF_CORE_READ(task, sighand);
  const struct k_sigaction* action = (void*)handlers +
                                     bpf_core_field_offset(struct sighand_struct, action) +
                                     (SIGCONT - 1) * bpf_core_type_size(struct k_sigaction);
  return BPF_CORE_READ(task, signal, nr_threads) == 1 &&
         BPF_CORE_READ(task, pdeath_signal) == SIGCONT && !BPF_CORE_READ(action, sa.sa_handler) &&
         id_in_namespace(parent, process->level) == settings.recorder_pid &&
         !(BPF_CORE_READ(parent, signal, flags) & SIGNAL_GROUP_EXIT);
}

static __always_inline void hold_if_asked(const struct process* process) {
  enum { SIGSTOP = 19 };
  if (pid_to_hold && process->pid == pid_to_hold && can_be_held(process) &&
      __sync_lock_test_and_set(&pid_to_hold, 0)) {
    bpf_send_signal(SIGSTOP);
  }
}

// Sets the ID and the level. The ID is zero if the task is outside the namespace.
static __noinline int identify(struct task_struct* task, struct process* process) {
  enum { MAX_NAMESPACE_LEVELS = 33 };
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  const __u32 deepest = BPF_CORE_READ(leader, thread_pid, level);
  for (__u32 level = 0; level < MAX_NAMESPACE_LEVELS && level <= deepest; level++) {
    process->level = level;
    process->pid = id_in_namespace(leader, level);
    if (process->pid) break;
  }
  return 0;
}

static __noinline struct process* admit(struct task_struct* task, int at_exec) {
  struct process process = {};
  identify(task, &process);
  if (!process.pid || process.pid == settings.recorder_pid) return 0;
  if (!settings.all_processes) {
    const __u32* start = bpf_map_lookup_elem(&wanted, &process.pid);
    if (!start || (*start == CAIRN_START_AT_EXEC && !at_exec)) return 0;
  }
  process.identity = (__u64)BPF_CORE_READ(task, signal);
  process.mm = (__u64)BPF_CORE_READ(task, mm);
  process.may_generate_code = 1;
  process.origin = process.pid;
  begin_generation(&process);
  return add_process(BPF_CORE_READ(task, tgid), &process, BPF_NOEXIST);
}

// Null if the task is not recorded.
static __always_inline struct process* process_of(struct task_struct* task, int at_exec) {
  const __u32 key = task->tgid;
  struct process* process = bpf_map_lookup_elem(&processes, &key);
  if (process || !key || !(at_exec || settings.running_processes)) return process;
  return admit(task, at_exec);
}

// Null unless the child is a new process that is recorded.
static __always_inline struct process* follow_fork(struct task_struct* parent,
                                                   struct task_struct* child) {
  const __u32 key = BPF_CORE_READ(child, tgid);
  if (key == (__u32)parent->tgid) return 0;
  const struct process* from = process_of(parent, 0);
  if (!from) {
    bpf_map_delete_elem(&processes, &key);
    return 0;
  }
  struct process process = copy_of(from);
  process.identity = (__u64)BPF_CORE_READ(child, signal);
  process.mm = (__u64)BPF_CORE_READ(child, mm);
  process.pid = id_in_namespace(child, process.level);
  return add_process(key, &process, BPF_ANY);
}

// Null if the task is not recorded.
static __always_inline struct process* follow_exec(struct task_struct* task) {
  struct process* process = process_of(task, 1);
  if (!process) return 0;
  begin_generation(process);
  process->may_generate_code = 0;
  process->origin = process->pid;
  process->mm = (__u64)BPF_CORE_READ(task, mm);
  return process;
}

// This comes after the exit, so that the work of exiting is recorded too.
SEC("raw_tp/sched_process_free")
int on_free(__u64* arguments) {
  struct task_struct* task = (void*)arguments[0];
  const __u32 key = BPF_CORE_READ(task, pid);
  const struct process* process = bpf_map_lookup_elem(&processes, &key);
  if (!process || process->identity != (__u64)BPF_CORE_READ(task, signal)) return 0;
  bpf_map_delete_elem(&wanted, &process->pid);
  bpf_map_delete_elem(&processes, &key);
  return 0;
}
