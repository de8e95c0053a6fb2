// What every part of the BPF programs needs.
#pragma once

// libbpf's headers need the kernel's types first.
// clang-format off
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
// clang-format on

#include "capture/bpf/kernel_types.h"
#include "capture/bpf/protocol.h"

const volatile struct cairn_settings settings;

// Tracepoints and uprobes fire for the whole machine. Any other result would hide the event from
// every other tool.
enum { SHOW_TO_OTHERS = 1 };

enum { MOST_PROCESSES = 1 << 15 };

// The verifier checks a static function again for each way that leads to it, and a global one only
// once. In return, such a function must allow for a null pointer, and can return only a number.
#define VERIFIED_ONCE __noinline

static __always_inline __u64 bounded(__u64 value, __u64 most) {
  barrier_var(value);
  if (value > most) value = most;
  barrier_var(value);
  return value;
}

// See runtimes/freestanding.h.
#define CAIRN_READER_FUNCTION VERIFIED_ONCE
#define CAIRN_READER_LOOP(count, step, state) \
  ({                                          \
    typeof(state) context = state;            \
    bpf_loop(count, step, &context, 0);       \
  })
#define CAIRN_READER_BOUNDED bounded

static __always_inline __u64 cairn_reader_word(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof word, (void*)address);
  return word;
}
