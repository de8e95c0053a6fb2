// Notices when a recorded process maps or moves code.
#pragma once

#include "capture/bpf/events.h"

enum { PROT_EXEC = 4, MAP_SHARED = 1, MAP_ANONYMOUS = 0x20, SHM_EXEC = 0x8000 };

// No perf event tells of a move, and only the recorder knows whether there was code.
static __noinline int send_move(const struct process* process, __u64 old_address) {
  const __u32 cpu = bpf_get_smp_processor_id();
  void* ring = bpf_map_lookup_elem(&rings, &cpu);
  struct cairn_record record = {.type = CAIRN_RECORD_MOVE,
                                .time = bpf_ktime_get_ns(),
                                .pid = process->pid,
                                .address = old_address};
  // A program can move memory faster than anything else is sent, so this may have to wake.
  const int wakes = ring && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >= settings.ring_wake_bytes;
  if (!ring || bpf_ringbuf_output(ring, &record, sizeof record,
                                  wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP)) {
    __sync_fetch_and_add(&lost_moves, 1);
  }
  return 0;
}

// Every call that changes mappings takes this lock, and ordinary system calls do not. Unmapping
// needs no new generation: that code cannot run until something is mapped there.
SEC("raw_tp/mmap_lock_released")
int on_mappings_unlocked(__u64* unused) {
  const struct pt_regs* registers = (void*)bpf_task_pt_regs(bpf_get_current_task_btf());
  const __u64 call = system_call_number(registers);
  __u64 arguments[6];
  copy_arguments(registers, arguments);
  const int sets_protection = call == MMAP || call == MPROTECT || call == PKEY_MPROTECT;
  const int maps_code =
      sets_protection ? arguments[2] & PROT_EXEC : call == SHMAT && arguments[2] & SHM_EXEC;
  struct process* process = maps_code || call == MREMAP ? current_process() : 0;
  if (!process) return 0;
  if (call == MREMAP) return send_move(process, arguments[0]);
  // The loader maps files privately, and does not write to their code.
  enum { PROT_WRITE = 2 };
  if (call != MMAP || arguments[3] & (MAP_SHARED | MAP_ANONYMOUS) || arguments[2] & PROT_WRITE) {
    process->may_generate_code = 1;
  } else {
    hold_if_asked(process);
  }
  begin_generation(process);
  return 0;
}
