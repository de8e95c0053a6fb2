// Adds to a record what it carries beside its native frames.
#pragma once

#include "capture/bpf/slot.h"

static __always_inline void add_section(struct slot* slot, __u64 type, const void* from,
                                        __u64 words) {
  __u64* section = &slot->words[bounded(slot->record.user_words, CAIRN_FAST_MAX_DEPTH)];
  words = bounded(words, CAIRN_FAST_MAX_DEPTH);
  section[0] = CAIRN_SECTION(type, words);
  bpf_probe_read_kernel(section + 1, words * sizeof(__u64), from);
  slot->record.user_words += words + 1;
  slot->record.section_words += words + 1;
}
