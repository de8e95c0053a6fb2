// Sends an event to the recorder, or counts its loss.
#pragma once

#include "capture/bpf/slot.h"

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
  __type(key, __u32);
  __array(
      values, struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
        __uint(max_entries, 1 << 16);
      });
} rings SEC(".maps");

// Shared by all CPUs, since one deep stack can need more than a CPU's own ring holds.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} hand_overs SEC(".maps");

// In an NMI the kernel only tries a ring's lock, which another CPU can hold for a moment.
enum { MOST_TRIES_OF_LOCK = 8 };

__u64 lost[CAIRN_MAX_PROBES];

// Each program that walks has one of these, with a place for each cairn_counterpart.
#define FINISHER_OF(program)                 \
  struct {                                   \
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);   \
    __uint(max_entries, CAIRN_COUNTERPARTS); \
    __type(key, __u32);                      \
    __type(value, __u32);                    \
  } program##_finisher SEC(".maps")

// For when the recorder must read something of the process before that changes, or ends.
static __always_inline void wake_recorder_soon(struct slot* slot) {
  enum { WAKE_INTERVAL = 5 * 1000 * 1000 };
  if (slot->record.time <= slot->next_early_wake) return;
  slot->next_early_wake = slot->record.time + WAKE_INTERVAL;
  slot->bytes_since_wake = settings.ring_wake_bytes;
}

// Sends the record and the words after it. Returns zero on success.
static __always_inline long send_to_cpu_ring(struct slot* slot, __u64 size) {
  const __u32 cpu = slot->record.cpu;  // Linux 6.1 takes no key from a global function's argument.
  void* ring = bpf_map_lookup_elem(&rings, &cpu);
  if (!ring) return 1;
  slot->bytes_since_wake += size + BPF_RINGBUF_HDR_SZ;
  const int wakes = slot->bytes_since_wake >= settings.ring_wake_bytes;
  if (wakes) slot->bytes_since_wake = 0;
  return bpf_ringbuf_output(ring, &slot->record, size,
                            wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

// Returns zero on success.
VERIFIED_ONCE long send_to_shared_ring(struct slot* slot, __u64 bytes) {
  if (!slot) return 1;
  bytes = bounded(bytes, sizeof slot->record + sizeof slot->words);
  for (int tries = 0; tries < MOST_TRIES_OF_LOCK; tries++) {
    if (!bpf_ringbuf_output(&hand_overs, &slot->record, bytes, BPF_RB_FORCE_WAKEUP)) return 0;
  }
  return 1;
}

// Returns zero on success.
VERIFIED_ONCE long send(struct slot* slot) {
  enum { SHORT_PAYLOAD_BYTES = 64 };  // Copying so much takes less time than calling a helper.
  if (!slot) return 1;
  __u64 words = bounded(slot->record.user_words, CAIRN_FAST_MAX_DEPTH);
  const __u64 kernel = bounded(slot->record.kernel_words, CAIRN_MAX_KERNEL_DEPTH);
  if (kernel) bpf_probe_read_kernel(&slot->words[words], kernel * sizeof(__u64), slot->kernel);
  words += kernel;
  const __u64 payload = bounded(slot->payload_bytes, CAIRN_MAX_PAYLOAD_BYTES);
  if (payload > SHORT_PAYLOAD_BYTES) {
    bpf_probe_read_kernel(&slot->words[words], payload, slot->payload);
  } else {
    __builtin_memcpy(&slot->words[words], __builtin_assume_aligned(slot->payload, 8),
                     SHORT_PAYLOAD_BYTES);
  }
  const __u64 size = sizeof slot->record + words * sizeof(__u64) + payload;

  if (slot->record.type >= CAIRN_RECORD_HAND_OVER) return send_to_shared_ring(slot, size);
  return send_to_cpu_ring(slot, size);
}

static __always_inline void count_loss(__u64 index) {
  __sync_fetch_and_add(&lost[bounded(index, CAIRN_MAX_PROBES - 1)], 1);
}

static __always_inline void end_without_user_stack(struct slot* slot) {
  if (send(slot)) {
    count_loss(slot->record.probe);
    slot->losses++;
    slot->sent_frames = 0;
  }
  release_slot(slot);
}
