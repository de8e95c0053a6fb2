// What a record carries beside its native frames. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include <linux/types.h>

// A section is one word, with its type above the number of words that follow.
enum cairn_section_type {
  CAIRN_SECTION_LABELS = 1,    // A FoundLabel for each, innermost first.
  CAIRN_SECTION_FRAME_STARTS,  // The stack pointer of each native frame, innermost first.
  CAIRN_SECTION_INTERPRETER,   // See reading/format.h.
  CAIRN_SECTION_JAVA,          // See hotspot/format.h.
};

#define CAIRN_SECTION(type, words) ((__u64)(type) << 32 | (words))
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
