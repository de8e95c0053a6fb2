// Lets the fast walker step through generated code: by what is known of its runtime, or where the
// recorder has published an excerpt.
#pragma once

#include "capture/bpf/java_frames.h"
#include "runtimes/v8/frame_shape.h"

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

// As v8::RuleOfCallingFrame. Leaves the rule with the excerpt's, or returns zero.
static __always_inline int find_v8_rule(struct slot* slot, struct cairn_fast_context* context) {
  struct cairn_fast_walk* walk = &slot->walk;
  const struct cairn_fast_notes* notes = cairn_fast_notes_of(context);
  __u64 fp = 0, scope = 0, function = 0, count = 0;
  if (walk->exact || !(cairn_fast_generated_bit(notes, walk->pc) & notes->of_v8) ||
      cairn_fast_find_page(context, walk->pc - 1) || cairn_fast_may_lack_frame(context) ||
      cairn_fast_register(walk, CAIRN_FAST_FP, &fp) ||
      !cairn_v8_may_span_frame(walk->registers[CAIRN_FAST_SP], fp) ||
      cairn_fast_read(walk, fp + CAIRN_V8_ARGUMENT_COUNT_SLOT, &count) ||
      cairn_fast_read(walk, fp + CAIRN_V8_FUNCTION_SLOT, &function) ||
      cairn_fast_read(walk, fp + CAIRN_V8_CONTEXT_SLOT, &scope) ||
      !cairn_v8_fills_frame(scope, function, count)) {
    return 0;
  }
  slot->excerpt.rule = (struct cairn_fast_rule){.cfa_offset = 16,
                                                .changed = 0xffff & ~(1U << CAIRN_FAST_SP),
                                                .return_slot = -8,
                                                .fp_slot = -16,
                                                .second_slot = CAIRN_FAST_NO_SLOT,
                                                .kind = CAIRN_FAST_STEP,
                                                .base = CAIRN_FAST_FP};
  return 1;
}

VERIFIED_ONCE int find_generated_rule(struct slot* slot) {
  const __u32 zero = 0;
  if (!slot) return 0;
  if (find_java_rule(slot)) return 1;
  struct cairn_excerpt_context context = {{bpf_map_lookup_elem(&tables, &zero), &slot->walk, 0},
                                          bpf_map_lookup_elem(&excerpts, &zero),
                                          &slot->excerpt};
  slot->excerpt.time = slot->record.time;
  slot->excerpt.process = slot->record.pid;
  return context.fast.tables && context.tables &&
         (find_v8_rule(slot, &context.fast) || cairn_excerpt_find(&context));
}
