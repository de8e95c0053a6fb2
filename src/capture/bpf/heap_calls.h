// The probes on the entries and exits of allocator functions.
#pragma once

#include "capture/bpf/events.h"
#include "capture/bpf/heap_protocol.h"

// By thread.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 4096);
  __type(key, __u32);
  __type(value, __u64);
} kept_pointers SEC(".maps");

FINISHER_OF(on_heap_call);

// Each of these probes is for this program alone, so its result hides nothing from other tools.
SEC("uprobe")
int on_heap_call(struct user_registers* registers) {
  pass_to_java_walker(registers, &on_heap_call_finisher);
  const __u64 cookie = bpf_get_attach_cookie(registers);
  __u64 mm = 0;
  struct slot* slot = begin_own_event(registers, cookie & CAIRN_HEAP_PROBE_MASK, &mm);
  if (!slot) return 0;
  struct cairn_heap_call* call = (void*)slot->payload;
  call->site = cookie >> CAIRN_HEAP_SITE_SHIFT;
  call->pointed_at = 0;
  copy_call(registers, call->arguments, &call->result, &call->sp);
  slot->payload_bytes = __builtin_offsetof(struct cairn_heap_call, pool);

  const __u32 thread = bpf_get_current_pid_tgid();
  if (cookie & CAIRN_HEAP_KEEP_POINTER) {
    bpf_map_update_elem(&kept_pointers, &thread, call->arguments, BPF_ANY);
  }
  if (cookie & CAIRN_HEAP_READ_POINTER) {
    const __u64* pointer = bpf_map_lookup_elem(&kept_pointers, &thread);
    if (pointer) bpf_probe_read_user(&call->pointed_at, sizeof call->pointed_at, (void*)*pointer);
  }
  if (cookie & CAIRN_HEAP_READ_POOL) {
    bpf_probe_read_user_str(call->pool, sizeof call->pool, (void*)call->arguments[1]);
    slot->payload_bytes = sizeof *call;
  }
  end_event(registers, slot, mm, &on_heap_call_finisher);
  return 0;
}
