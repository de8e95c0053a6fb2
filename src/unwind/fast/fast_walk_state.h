// What one fast walk works on. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include "unwind/fast/fast_format.h"

enum { CAIRN_FAST_CACHE_ENTRIES = 1 << 11, CAIRN_FAST_MAX_DEPTH = 1 << 14 };

enum cairn_fast_result { CAIRN_FAST_WHOLE, CAIRN_FAST_TOO_DEEP, CAIRN_FAST_UNFINISHED };

struct cairn_fast_cached {
  __u64 address;
  __u32 serial;
  struct cairn_fast_rule rule;
};

// It starts as zeros, and is used by one walk at a time.
struct cairn_fast_walk {
  // The host sets these three before each walk.
  __u64 pc;
  __u64 registers[CAIRN_FAST_REGISTERS];
  __u32 unknown;

  __u32 in_slot;
  __u32 exact;
  __u32 depth;
  __u32 most_frames;
  __u32 reached_root;
  __u32 last_entry;  // Of the cache.
  __u32 low;
  __u32 count;
  __u64 key;
  struct cairn_fast_space space;
  struct cairn_fast_cached cache[CAIRN_FAST_CACHE_ENTRIES];
  __u16 next_entry[CAIRN_FAST_CACHE_ENTRIES];
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
