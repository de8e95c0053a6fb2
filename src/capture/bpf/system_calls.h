// Records the entries and exits of system calls, with the paths of the files that they name.
#pragma once

#include "capture/bpf/events.h"
#include "capture/bpf/paths.h"

// Leaves the call's number and arguments in the payload.
static __always_inline struct slot* begin_call(__u64* arguments, const __u16* hooks_by_number,
                                               __u64* mm) {
  const struct pt_regs* registers = (void*)arguments[0];
  const __u64 number = bounded(system_call_number(registers), CAIRN_SYSTEM_CALLS - 1);
  const __u32 hook = hooks_by_number[number];
  struct slot* slot = hook ? begin_own_event(arguments, hook - 1, mm) : 0;
  if (!slot) return 0;
  struct cairn_call_entry* call = (void*)slot->payload;
  call->number = number;
  copy_arguments(registers, call->arguments);
  return slot;
}

static __always_inline int names_a_file(struct slot* slot, __u64* argument) {
  const __u32 position = probe_at(slot->record.probe)->path_argument;
  *argument = ((struct cairn_call_entry*)slot->payload)->arguments[bounded(position - 1, 5)];
  return position != 0;
}

FINISHER_OF(on_call_entry);

SEC("tp_btf/sys_enter")
int on_call_entry(__u64* arguments) {
  pass_to_java_walker(arguments, &on_call_entry_finisher);
  __u64 mm = 0;
  __u64 descriptor = 0;
  struct slot* slot = begin_call(arguments, hooks.call_entries, &mm);
  if (!slot) return 0;
  slot->payload_bytes = sizeof(struct cairn_call_entry);
  if (names_a_file(slot, &descriptor)) add_path_of_descriptor(slot, descriptor);
  end_event(arguments, slot, mm, &on_call_entry_finisher);
  return 0;
}

FINISHER_OF(on_call_exit);

SEC("tp_btf/sys_exit")
int on_call_exit(__u64* arguments) {
  pass_to_java_walker(arguments, &on_call_exit_finisher);
  __u64 mm = 0;
  __u64 path = 0;
  struct slot* slot = begin_call(arguments, hooks.call_exits, &mm);
  if (!slot) return 0;
  struct cairn_call_exit* call = (void*)slot->payload;
  slot->payload_bytes = sizeof *call;
  if (names_a_file(slot, &path)) {
    const long bytes =
        bpf_probe_read_user_str(call + 1, CAIRN_MAX_PAYLOAD_BYTES - sizeof *call, (void*)path);
    if (bytes > 0) slot->payload_bytes += bytes;
  }
  call->result = arguments[1];
  end_event(arguments, slot, mm, &on_call_exit_finisher);
  return 0;
}
