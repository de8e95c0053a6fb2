// The programs that add an interpreter's own frames to an event, and then send it. The verifier
// takes long over them, so the recorder loads them only once it has met an interpreter. From then
// on, each program of cairn.bpf.c that walks ends in a tail call to the one here that has its name.

#include "capture/bpf/python_frames.h"
#include "capture/bpf/sections.h"
#include "capture/bpf/sending.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

static __always_inline void add_interpreter_frames(struct slot* slot) {
  enum { LEAST_ROOM = 64 };
  const struct cairn_record* record = &slot->record;
  const int is_handed_over = record->type >= CAIRN_RECORD_HAND_OVER;
  if (!is_handed_over &&
      (record->type < CAIRN_RECORD_WHOLE || record->type > CAIRN_RECORD_OVERLOAD))
    return;
  // The recorder finds where the frames of a hand-over start.
  const __u64 starts =
      is_handed_over ? 0 : record->user_words - record->section_words + record->shared_frames;
  const __s64 room = CAIRN_FAST_MAX_DEPTH - 2 - record->user_words - starts;
  const struct cairn_python_walk* python = room < LEAST_ROOM ? 0 : read_python(slot, room);
  if (!python) return;
  add_section(slot, CAIRN_SECTION_FRAME_STARTS, slot->frame_starts, starts);
  add_section(slot, CAIRN_SECTION_PYTHON, python->words, python->used);
}

// A tail call passes on only the context. Other events of this CPU may have been interrupted.
static __always_inline struct slot* passed_slot(void* context) {
  for (__u32 spare = 0; spare < CAIRN_SLOTS_PER_CPU; spare++) {
    const __u32 index = spare * settings.cpu_limit + bpf_get_smp_processor_id();
    struct slot* slot = bpf_map_lookup_elem(&slots, &index);
    if (slot && slot->passed_by == (__u64)context) return slot;
  }
  return 0;
}

static __always_inline int finish(void* context, int result) {
  struct slot* slot = passed_slot(context);
  if (!slot) return result;
  slot->passed_by = 0;
  add_interpreter_frames(slot);
  end_without_user_stack(slot);
  return result;
}

#define FINISHER(section, name, result) \
  SEC(section) int name(void* context) { return finish(context, result); }

FINISHER("perf_event", on_counter, 0)
FINISHER("tracepoint", on_tracepoint, SHOW_TO_OTHERS)
FINISHER("uprobe", on_uprobe, SHOW_TO_OTHERS)
FINISHER("uprobe", on_heap_call, 0)
FINISHER("tp_btf/sched_switch", on_switch, 0)
FINISHER("tp_btf/sched_waking", on_wake, 0)
FINISHER("tp_btf/sched_wakeup_new", on_first_wake, 0)
FINISHER("tp_btf/sys_enter", on_call_entry, 0)
FINISHER("tp_btf/sys_exit", on_call_exit, 0)
