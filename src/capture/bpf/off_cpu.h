// Samples the time that threads are blocked, at a bounded cost.
//
// A block is picked when it ends, so its length is known. One that is longer than the CPU's
// threshold is always picked, and stands for itself. A shorter one is picked with the chance
// length / threshold, and stands for the threshold. So sums are right on average, and a long stall
// stands out even in a thread that blocks all the time. The threshold rises with each pick and
// falls with time, which holds the picks to a rate. It never depends on the block in hand, since
// that would bias the sums.
#pragma once

#include "capture/bpf/events.h"

// By the kernel's own thread ID: when it blocked, or zero while it is not blocked.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 4 * MOST_PROCESSES);
  __type(key, __u32);
  __type(value, __u64);
} blocked_since SEC(".maps");

struct block_picker {
  __u64 threshold;
  __u64 lowered_at;
  __u64 weight;  // Of the block that the last switch has ended, or zero if it was not picked.
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct block_picker);
} block_pickers SEC(".maps");

static __always_inline struct block_picker* own_block_picker(void) {
  const __u32 zero = 0;
  return bpf_map_lookup_elem(&block_pickers, &zero);
}

static __always_inline __u64 pick_block(struct block_picker* picker, __u64 now, __u64 length) {
  enum { LEAST_THRESHOLD = 100 * 1000, SECOND = 1000 * 1000 * 1000, STEP = 16 };
  // In this time it falls by as much as one pick raises it.
  const __u64 interval =
      (__u64)SECOND / settings.resumes_in_second * probe_at(hooks.resume - 1)->stride;
  const __u64 intervals = (now - picker->lowered_at) / interval;
  picker->lowered_at += intervals * interval;
  picker->threshold = picker->threshold * STEP / (STEP + intervals);
  if (picker->threshold < LEAST_THRESHOLD) picker->threshold = LEAST_THRESHOLD;
  const __u64 threshold = picker->threshold;
  const __u64 random = (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();
  if (random % threshold >= length) return 0;
  picker->threshold += threshold / STEP;
  return length > threshold ? length : threshold;
}

static __always_inline void note_switch_out(struct task_struct* task, __u32 state, __u64 now) {
  const __u32 tid = task->pid;
  if (state & TASK_DEAD) {
    bpf_map_delete_elem(&blocked_since, &tid);
  } else if (state && !(task->flags & PF_KTHREAD) && process_of(task, 0)) {
    __u64* since = bpf_map_lookup_elem(&blocked_since, &tid);
    if (since) {
      *since = now;
    } else if (bpf_map_update_elem(&blocked_since, &tid, &now, BPF_ANY)) {
      count_loss(hooks.resume - 1);
    }
  }
}

SEC("tp_btf/sched_switch")
int on_timed_switch(__u64* arguments) {
  struct block_picker* picker = own_block_picker();
  if (!picker || !enabled) return 0;
  const __u64 now = bpf_ktime_get_ns();
  const __u8 preempted = arguments[0];
  note_switch_out((void*)arguments[1], preempted ? 0 : arguments[3], now);
  const __u32 tid = ((struct task_struct*)arguments[2])->pid;
  __u64* since = bpf_map_lookup_elem(&blocked_since, &tid);
  picker->weight = since && *since && *since < now ? pick_block(picker, now, now - *since) : 0;
  if (since) *since = 0;
  return 0;
}

// The switch itself runs in the earlier task's address space, so the stack is taken just after it.
static __always_inline void record_resume(void* context, void* finisher) {
  struct block_picker* picker = own_block_picker();
  if (!picker || !picker->weight) return;
  pass_to_java_walker(context, finisher);
  const __u64 weight = picker->weight;
  picker->weight = 0;
  __u64 mm = 0;
  struct slot* slot = begin_own_event(context, hooks.resume - 1, &mm);
  if (!slot) return;
  slot->record.period = weight;
  end_event(context, slot, mm, finisher);
}

FINISHER_OF(on_resume);

SEC("raw_tp/sched_exit_tp")
int on_resume(void* context) {
  record_resume(context, &on_resume_finisher);
  return 0;
}

FINISHER_OF(on_probed_resume);

// For kernels before 6.15, which lack that tracepoint.
SEC("kprobe")
int on_probed_resume(void* registers) {
  record_resume(registers, &on_probed_resume_finisher);
  return SHOW_TO_OTHERS;
}
