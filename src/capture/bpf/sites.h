// The probes on a program's own instructions: those of calls, of USDT notes and of cairn/span.h.
#pragma once

#include "capture/bpf/events.h"
#include "capture/bpf/site_protocol.h"

// Only those that have values.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1 << 15);
  __type(key, __u32);
  __type(value, struct cairn_site);
} sites SEC(".maps");

// By thread.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1 << 14);
  __type(key, __u32);
  __type(value, __u32);
} site_sequences SEC(".maps");

static __always_inline __u32 next_site_sequence(void) {
  const __u32 thread = bpf_get_current_pid_tgid(), first = 1;
  __u32* last = bpf_map_lookup_elem(&site_sequences, &thread);
  if (last) return ++*last;
  bpf_map_update_elem(&site_sequences, &thread, &first, BPF_ANY);
  return first;
}

static __always_inline struct cairn_site_firing* firing_in(struct slot* slot) {
  return (void*)slot->payload;
}

static __always_inline __u64 site_register(struct slot* slot, __u64 number) {
  if (number == CAIRN_NO_REGISTER) return 0;
  if (number == CAIRN_FAST_REGISTERS) return firing_in(slot)->pc;
  return slot->walk.registers[bounded(number, CAIRN_FAST_REGISTERS - 1)];
}

VERIFIED_ONCE int read_site_value(struct slot* slot, const struct cairn_site* site, __u64 index) {
  if (!slot || !site) return 0;
  index = bounded(index, CAIRN_SITE_VALUES - 1);
  const struct cairn_site_value* how = &site->values[index];
  __u64 value = site_register(slot, how->base) + how->offset;
  value += site_register(slot, how->index) << (how->shift & 7);
  if (how->loaded_bytes) {
    const void* address = (void*)value;
    value = 0;
    if (bpf_probe_read_user(&value, bounded(how->loaded_bytes, sizeof value), address))
      firing_in(slot)->unread_values |= 1 << index;
  }
  firing_in(slot)->values[index] = value;
  return 0;
}

VERIFIED_ONCE int read_site_text(struct slot* slot, const struct cairn_site* site, __u64 index) {
  if (!slot || !site) return 0;
  index = bounded(index, CAIRN_SITE_VALUES - 1);
  struct cairn_site_firing* firing = firing_in(slot);
  const void* text = (void*)firing->values[index];
  firing->text_bytes[index] = 0;
  if (site->values[index].text == CAIRN_NO_TEXT || !text) return 0;
  __u8* to = &slot->payload[bounded(slot->payload_bytes, CAIRN_MAX_PAYLOAD_BYTES)];
  long bytes;
  if (site->values[index].text == CAIRN_TEXT_TO_ZERO) {
    bytes =
        bpf_probe_read_user_str(to, bounded(site->text_room, CAIRN_MAX_PAYLOAD_BYTES), text) - 1;
  } else {
    const __u64 length = firing->values[bounded(index + 1, CAIRN_SITE_VALUES - 1)];
    bytes =
        bounded(length < site->text_room ? length : site->text_room - 1, CAIRN_MAX_PAYLOAD_BYTES);
    if (bpf_probe_read_user(to, bytes, text)) bytes = -1;
  }
  if (bytes < 0) {
    firing->unread_texts |= 1 << index;
    return 0;
  }
  firing->text_bytes[index] = bytes;
  slot->payload_bytes += bytes;
  return 0;
}

static __always_inline void read_site_values(struct slot* slot, __u32 number) {
  const struct cairn_site* site = bpf_map_lookup_elem(&sites, &number);
  if (!site) return;
  copy_in_dwarf_order(&slot->registers, slot->walk.registers);
  firing_in(slot)->unread_values = firing_in(slot)->unread_texts = 0;
  slot->payload_bytes = sizeof(struct cairn_site_firing);
  for (__u32 i = 0; i < CAIRN_SITE_VALUES && i < site->count; i++) read_site_value(slot, site, i);
  for (__u32 i = 0; i < CAIRN_SITE_VALUES && i < site->count; i++) read_site_text(slot, site, i);
}

FINISHER_OF(on_site);

// Each of these probes is for this program alone, so its result hides nothing from other tools.
SEC("uprobe")
int on_site(void* context) {
  pass_to_java_walker(context, &on_site_finisher);
  struct task_struct* task = bpf_get_current_task_btf();
  if (!enabled || !process_of(task, 0)) return 0;
  const __u32 sequence = next_site_sequence();
  const __u64 cookie = bpf_get_attach_cookie(context);
  __u64 mm = 0, arguments[6];
  struct slot* slot = begin_own_event(context, cookie & CAIRN_SITE_PROBE_MASK, &mm);
  if (!slot) return 0;
  const struct user_registers* registers = &slot->registers;
  copy_user_registers(task, &slot->registers);
  struct cairn_site_firing* firing = firing_in(slot);
  firing->site = cookie >> CAIRN_SITE_SHIFT;
  firing->sequence = sequence;
  firing->pc = pc_of(registers);
  copy_call(registers, arguments, &firing->result, &firing->sp);
  firing->return_address =
      RETURN_ADDRESS_BYTES ? cairn_reader_word(firing->sp) : link_register(registers);
  firing->goroutine = cookie & CAIRN_SITE_IN_GO ? go_register(registers) : 0;
  if (firing->goroutine) firing->sp -= cairn_reader_word(firing->goroutine + CAIRN_GO_G_STACK_HIGH);
  slot->payload_bytes = __builtin_offsetof(struct cairn_site_firing, unread_values);
  if (cookie & CAIRN_SITE_HAS_VALUES) read_site_values(slot, firing->site);
  end_event(context, slot, mm, &on_site_finisher);
  return 0;
}
