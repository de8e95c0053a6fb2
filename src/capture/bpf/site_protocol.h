// What the probes on a program's own instructions and the recorder say to each other. This is
// freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include <linux/types.h>

enum { CAIRN_SITE_VALUES = 12, CAIRN_NO_REGISTER = 0xff };

// A cookie is the index of the probe, then these flags, and then the number of the site.
enum cairn_site_cookie {
  CAIRN_SITE_PROBE_MASK = 0xffff,
  CAIRN_SITE_HAS_VALUES = 1 << 16,
  CAIRN_SITE_IN_GO = 1 << 17,
  CAIRN_SITE_SHIFT = 32,
};

enum cairn_site_text {
  CAIRN_NO_TEXT,
  CAIRN_TEXT_TO_ZERO,
  CAIRN_TEXT_OF_LENGTH,  // The next value is its length.
};

// The value is base + (index << shift) + offset, or what lies there. Registers have their DWARF
// numbers, and the one after the last is the pc.
struct cairn_site_value {
  __u8 base;
  __u8 index;
  __u8 shift;
  __u8 loaded_bytes;  // Zero if it is not in memory.
  __u8 text;          // If so, the value points to one.
  __s64 offset;
};

struct cairn_site {
  __u32 count;
  __u32 text_room;  // For each text.
  struct cairn_site_value values[CAIRN_SITE_VALUES];
};

struct cairn_site_firing {
  __u32 site;
  __u32 sequence;  // It counts the thread's firings, so that the recorder sees if one was lost.
  __u64 pc;
  __u64 sp;  // Go moves stacks, so there it counts from the stack's top.
  __u64 goroutine;
  __u64 return_address;  // True only at a function's first and last instructions.
  __u64 result;
  // The rest is sent only for a site that has values. Their texts follow.
  __u32 unread_values;  // These two have a bit for each.
  __u32 unread_texts;
  __u64 values[CAIRN_SITE_VALUES];
  __u16 text_bytes[CAIRN_SITE_VALUES];
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
