// What the frame of a JavaScript function looks like. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/freestanding.h"

// From the frame pointer.
enum {
  CAIRN_V8_CONTEXT_SLOT = -8,
  CAIRN_V8_FUNCTION_SLOT = -16,
  CAIRN_V8_ARGUMENT_COUNT_SLOT = -24,
  CAIRN_V8_OFFSET_SLOT = -40,
};

enum { CAIRN_V8_MOST_FRAME_BYTES = 1 << 20, CAIRN_V8_MOST_ARGUMENTS = 1 << 20 };

// Whether a frame that starts at `sp` can reach to `fp`, and hold the first three slots.
CAIRN_READER_INLINE int cairn_v8_may_span_frame(__u64 sp, __u64 fp) {
  return fp + CAIRN_V8_ARGUMENT_COUNT_SLOT - sp <= CAIRN_V8_MOST_FRAME_BYTES;
}

// Whether the words in those slots are a function's.
CAIRN_READER_INLINE int cairn_v8_fills_frame(__u64 context, __u64 function, __u64 argument_count) {
  return context % 8 == 1 && function % 8 == 1 && (__u32)argument_count <= CAIRN_V8_MOST_ARGUMENTS;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
