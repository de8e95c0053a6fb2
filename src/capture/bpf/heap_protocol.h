// What the probes on allocator functions and the recorder say to each other. Freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include <linux/types.h>

// BPF_TRACE_UPROBE_MULTI, which the headers of Linux before 6.6 lack.
enum { CAIRN_UPROBE_MULTI = 48 };

// A cookie is the index of the probe, then these flags, and then the number of the site.
enum cairn_heap_cookie {
  CAIRN_HEAP_PROBE_MASK = 0xffff,
  // For posix_memalign: the entry keeps its first argument, and the exits read the word there.
  CAIRN_HEAP_KEEP_POINTER = 1 << 16,
  CAIRN_HEAP_READ_POINTER = 1 << 17,
  CAIRN_HEAP_READ_POOL = 1 << 18,
  CAIRN_HEAP_SITE_SHIFT = 32,
};

struct cairn_heap_call {
  __u64 site;
  __u64 sp;
  __u64 result;
  __u64 pointed_at;
  __u64 arguments[6];
  char pool[72];  // Sent only with CAIRN_HEAP_READ_POOL.
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
