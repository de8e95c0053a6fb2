// The programs that the recorder attaches. It loads only those that it needs. Those that every
// recording needs are plain raw tracepoints: for typed ones, libbpf must read the kernel's types.

#include "capture/bpf/events.h"
#include "capture/bpf/heap_calls.h"
#include "capture/bpf/kernel_names.h"
#include "capture/bpf/mappings.h"
#include "capture/bpf/off_cpu.h"
#include "capture/bpf/process_details.h"
#include "capture/bpf/scheduler.h"
#include "capture/bpf/second_chances.h"
#include "capture/bpf/sites.h"
#include "capture/bpf/system_calls.h"

// The kernel offers its stack and memory helpers only to GPL-compatible programs.
char program_license[] SEC("license") = "Dual MIT/GPL";

FINISHER_OF(on_counter);

SEC("perf_event")
int on_counter(struct bpf_perf_event_data* sample) {
  pass_to_java_walker(sample, &on_counter_finisher);
  __u64 mm = 0;
  const __u32 probe = bpf_get_attach_cookie(sample), stride = probe_at(probe)->stride;
  if (stride > 1 && bpf_get_prandom_u32() % stride) return 0;
  struct slot* slot = begin_own_event(sample, probe, &mm);
  if (!slot) return 0;
  slot->record.period = sample->sample_period * stride;
  slot->record.address = sample->addr;
  const __s64 sp = sp_of(&sample->regs);
  if (sp < 0) slot->kernel_sp = sp;
  // Through memory, the verifier lets a pointer become a number.
  slot->found = (__u64)bpf_task_pt_regs(bpf_get_current_task_btf());
  if (mm && probe_at(probe)->flags & CAIRN_PROBE_USER_STACK &&
      is_entering_kernel(&sample->regs, *(volatile __u64*)&slot->found)) {
    slot->record.type = CAIRN_RECORD_ENTERING_KERNEL;
    end_without_user_stack(slot);
    return 0;
  }
  end_event(sample, slot, mm, &on_counter_finisher);
  return 0;
}

FINISHER_OF(on_tracepoint);

SEC("tracepoint")
int on_tracepoint(void* fields) {
  pass_to_java_walker(fields, &on_tracepoint_finisher);
  __u64 mm = 0;
  struct slot* slot = begin_own_event(fields, bpf_get_attach_cookie(fields), &mm);
  if (!slot) return SHOW_TO_OTHERS;
  const struct cairn_probe* probe = probe_at(slot->record.probe);
  __u64 bytes = bounded(probe->payload_bytes, CAIRN_MAX_PAYLOAD_BYTES);
  bpf_probe_read_kernel(slot->payload, bytes, fields);
  if (probe->extent_offset) {
    const __u16* extent =
        (void*)&slot->payload[bounded(probe->extent_offset, CAIRN_MAX_PAYLOAD_BYTES)];
    const __u64 end = extent[0] + extent[1];
    bytes = bounded(end > bytes ? end : bytes, CAIRN_MAX_PAYLOAD_BYTES);
    bpf_probe_read_kernel(slot->payload, bytes, fields);
  }
  slot->payload_bytes = bytes;
  end_event(fields, slot, mm, &on_tracepoint_finisher);
  return SHOW_TO_OTHERS;
}

FINISHER_OF(on_uprobe);

SEC("uprobe")
int on_uprobe(void* registers) {
  pass_to_java_walker(registers, &on_uprobe_finisher);
  __u64 mm = 0;
  struct slot* slot = begin_own_event(registers, bpf_get_attach_cookie(registers), &mm);
  if (slot) end_event(registers, slot, mm, &on_uprobe_finisher);
  return SHOW_TO_OTHERS;
}
