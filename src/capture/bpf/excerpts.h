// Lets the fast walker step through generated code, where the recorder has published an excerpt.
#pragma once

#include "capture/bpf/java_frames.h"

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct cairn_excerpt_tables));
} excerpts SEC(".maps");

static __always_inline int cairn_excerpt_read(struct cairn_fast_walk* walk, __u64 address,
                                              __u64 bytes, void* to) {
  const struct slot* slot = (struct slot*)walk;
  return bpf_probe_read_user(to, bounded(bytes, sizeof slot->excerpt.code), (void*)address);
}

#include "unwind/excerpts/excerpt_lookup.h"

VERIFIED_ONCE int find_generated_rule(struct slot* slot) {
  const __u32 zero = 0;
  if (!slot) return 0;
  if (find_java_rule(slot)) return 1;
  struct cairn_excerpt_context context = {{bpf_map_lookup_elem(&tables, &zero), &slot->walk, 0},
                                          bpf_map_lookup_elem(&excerpts, &zero),
                                          &slot->excerpt};
  slot->excerpt.time = slot->record.time;
  slot->excerpt.process = slot->record.pid;
  return context.fast.tables && context.tables && cairn_excerpt_find(&context);
}
