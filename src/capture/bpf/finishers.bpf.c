// The programs that add an interpreter's own frames to an event, and then send it. The verifier
// takes long over them, so they are built for each language, and loaded once that has been met.
// From then on, each program of cairn.bpf.c that walks ends in a tail call to the one here that has
// its name.

#include "capture/bpf/interpreter_frames.h"
#include "capture/bpf/sections.h"
#include "capture/bpf/sending.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

static __always_inline void add_interpreter_frames(struct slot* slot,
                                                   const struct cairn_interpreter* process) {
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
  const struct cairn_reading* walk =
      room < LEAST_ROOM ? 0 : read_interpreter(slot, process, starts, room);
  if (!walk) return;
  add_section(slot, CAIRN_SECTION_FRAME_STARTS, slot->frame_starts, starts);
  add_section(slot, CAIRN_SECTION_INTERPRETER, walk->words, walk->used);
  if (walk->has_news) wake_recorder_soon(slot);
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

static __always_inline int finish(void* context, void* counterparts, int result) {
  struct slot* slot = passed_slot(context);
  if (!slot) return result;
  const struct cairn_interpreter* process = interpreter_of(slot);
  if (process && process->language != CAIRN_READS) {
    bpf_tail_call(context, counterparts, CAIRN_FIRST_LANGUAGE + process->language);
  } else if (process) {
    add_interpreter_frames(slot, process);
  }
  slot->passed_by = 0;
  end_without_user_stack(slot);
  return result;
}

#define FINISHER(section, name, result) \
  FINISHER_OF(name);                    \
  SEC(section) int name(void* context) { return finish(context, &name##_finisher, result); }

FINISHER("perf_event", on_counter, 0)
FINISHER("tracepoint", on_tracepoint, SHOW_TO_OTHERS)
FINISHER("uprobe", on_uprobe, SHOW_TO_OTHERS)
FINISHER("uprobe", on_heap_call, 0)
FINISHER("uprobe", on_site, 0)
FINISHER("tp_btf/sched_switch", on_switch, 0)
FINISHER("tp_btf/sched_waking", on_wake, 0)
FINISHER("tp_btf/sched_wakeup_new", on_first_wake, 0)
FINISHER("raw_tp/sched_exit_tp", on_resume, 0)
FINISHER("kprobe", on_probed_resume, SHOW_TO_OTHERS)
FINISHER("tp_btf/sys_enter", on_call_entry, 0)
FINISHER("tp_btf/sys_exit", on_call_exit, 0)
