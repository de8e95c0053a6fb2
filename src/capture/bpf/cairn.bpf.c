// Records an event with its stack, walked here if the tables allow and else handed over.

// clang-format off
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include "capture/bpf/protocol.h"

const volatile struct cairn_settings settings;

#include "capture/bpf/kernel_types.h"
#include "capture/bpf/x86_64/machine.h"
#include "capture/bpf/processes.h"
#include "capture/bpf/slot.h"
#include "capture/bpf/hand_over.h"
// clang-format on

// The kernel offers its stack and memory helpers only to GPL-compatible programs.
char program_license[] SEC("license") = "Dual MIT/GPL";

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct cairn_fast_tables));
} tables SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
  __type(key, __u32);
  __array(
      values, struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
        __uint(max_entries, 1 << 16);
      });
} rings SEC(".maps");

struct cairn_probe probes[CAIRN_MAX_PROBES];
__u64 lost[CAIRN_MAX_PROBES];
__u32 enabled;

static __always_inline void take_chain(void* context, struct slot* slot, __u8 type) {
  const long bytes =
      bpf_get_stack(context, slot->words, CAIRN_MAX_KERNEL_DEPTH * sizeof(__u64), BPF_F_USER_STACK);
  slot->record.type = type;
  slot->record.user_words = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

static __noinline int walk_user_stack(struct slot* slot) {
  const __u32 zero = 0;
  struct cairn_fast_context context = {bpf_map_lookup_elem(&tables, &zero), &slot->walk,
                                       slot->words};
  if (!context.tables) return 0;
  slot->window_bytes = 0;
  slot->walk.pc = pc_of(&slot->registers);
  slot->walk.unknown = 0;
  copy_in_dwarf_order(&slot->registers, slot->walk.registers);
  const __u32 most =
      settings.max_depth < CAIRN_FAST_MAX_DEPTH ? settings.max_depth : CAIRN_FAST_MAX_DEPTH;
  const enum cairn_fast_result result =
      cairn_fast_walk_stack(&context, slot->record.generation, most);
  slot->record.user_words = slot->walk.depth;
  slot->record.type = result == CAIRN_FAST_WHOLE ? CAIRN_RECORD_WHOLE : CAIRN_RECORD_TOO_DEEP;
  return result == CAIRN_FAST_WHOLE || slot->walk.depth == settings.max_depth;
}

static __always_inline void take_user_stack(void* context, struct slot* slot,
                                            struct task_struct* task, __u64 mm) {
  slot->record.type = CAIRN_RECORD_NO_USER_STACK;
  if (!mm || (__u64)task->mm != mm || (task->flags & (PF_KTHREAD | PF_IO_WORKER))) return;
  bpf_probe_read_kernel(&slot->registers, sizeof slot->registers, (void*)bpf_task_pt_regs(task));
  if (!pc_of(&slot->registers)) return;  // A worker that the kernel runs inside the process.
  if (!is_64_bit(&slot->registers)) {
    take_chain(context, slot, CAIRN_RECORD_32_BIT_CHAIN);
  } else if (settings.plain_frame_pointers) {
    take_chain(context, slot, CAIRN_RECORD_CHAIN);
  } else if (!walk_user_stack(slot)) {
    hand_over(slot);
  }
}

static __always_inline __u64 bounded(__u64 value, __u64 most) {
  barrier_var(value);
  if (value > most) value = most;
  barrier_var(value);
  return value;
}

// Returns zero on success.
static __always_inline long send(void* context, struct slot* slot,
                                 const struct cairn_probe* probe) {
  __u64 words = bounded(slot->record.user_words, CAIRN_FAST_MAX_DEPTH);
  slot->record.kernel_words = 0;
  if (probe->flags & CAIRN_PROBE_KERNEL_STACK) {
    const long bytes =
        bpf_get_stack(context, &slot->words[words], CAIRN_MAX_KERNEL_DEPTH * sizeof(__u64), 0);
    if (bytes > 0) slot->record.kernel_words = (__u64)bytes / sizeof(__u64);
  }
  words = bounded(words + slot->record.kernel_words, CAIRN_FAST_MAX_DEPTH + CAIRN_MAX_KERNEL_DEPTH);
  const __u64 payload = bounded(probe->payload_bytes, CAIRN_MAX_PAYLOAD_BYTES);
  if (payload) bpf_probe_read_kernel(&slot->words[words], payload, context);
  const __u64 size = sizeof slot->record + words * sizeof(__u64) + payload;

  if (slot->record.type >= CAIRN_RECORD_HAND_OVER) {
    return bpf_ringbuf_output(&hand_overs, &slot->record, size, BPF_RB_FORCE_WAKEUP);
  }
  void* ring = bpf_map_lookup_elem(&rings, &slot->record.cpu);
  if (!ring) return 1;
  const __u64 room_before_wake =
      settings.ring_wake_bytes - bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
  return bpf_ringbuf_output(ring, &slot->record, size,
                            room_before_wake <= size ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline void record_event(void* context, __u64 period, __u64 address) {
  struct task_struct* task = bpf_get_current_task_btf();
  const struct process* process = enabled ? process_of(task, 0) : 0;
  if (!process) return;
  const __u32 index = bpf_get_attach_cookie(context) & (CAIRN_MAX_PROBES - 1);
  const __u32 cpu = bpf_get_smp_processor_id();
  struct slot* slot = claim_slot(cpu);
  if (!slot) {
    __sync_fetch_and_add(&lost[index], 1);
    return;
  }
  struct cairn_record* record = &slot->record;
  record->type = CAIRN_RECORD_NO_STACK;
  record->probe = index;
  record->user_words = 0;
  record->time = bpf_ktime_get_ns();
  record->pid = process->pid;
  record->tid = task->pid == task->tgid ? 0 : id_in_namespace(task, process->level);
  record->cpu = cpu;
  record->generation = process->generation;
  record->period = period;
  record->address = address;
  if (probes[index].flags & CAIRN_PROBE_USER_STACK)
    take_user_stack(context, slot, task, process->mm);
  if (send(context, slot, &probes[index])) __sync_fetch_and_add(&lost[index], 1);
  release_slot(slot);
}

SEC("perf_event")
int on_counter(struct bpf_perf_event_data* sample) {
  record_event(sample, sample->sample_period, sample->addr);
  return 0;
}
