// Hosts the reader of HotSpot's frames. Only the programs that are built with CAIRN_WALKS_JAVA have
// it, since the verifier would slow the start of every recording.
#pragma once

#include "capture/bpf/sections.h"
#include "capture/bpf/sending.h"
#include "capture/bpf/stack_access.h"

#ifdef CAIRN_WALKS_JAVA
#include "runtimes/hotspot/chunks.h"

struct java_section {
  struct cairn_hotspot_section head;
  struct cairn_hotspot_frame frames[CAIRN_HOTSPOT_MOST_FRAMES];
  __u64 recent[1 << 12];  // By a hash: the methods of this slot's frames.
};

// One for each slot.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, struct java_section);
} java_sections SEC(".maps");

// By process ID in the recorder's namespace.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, MOST_PROCESSES);
  __type(key, __u32);
  __type(value, struct cairn_hotspot_process);
} jvms SEC(".maps");

CAIRN_READER_INLINE long cairn_hotspot_copy(struct cairn_hotspot_walk* walk, void* to, __u64 bytes,
                                            __u64 address) {
  return bpf_probe_read_user(to, bytes, (void*)address);
}

CAIRN_READER_INLINE __u64 cairn_hotspot_stack(struct cairn_hotspot_walk* walk, __u64 address) {
  __u64 word = 0;
  cairn_fast_read(&SLOT_OF(walk, java)->walk, address, &word);
  return word;
}

static __always_inline struct java_section* java_section_of(const struct slot* slot) {
  const __u32 index = slot->record.slot;
  return bpf_map_lookup_elem(&java_sections, &index);
}

static __always_inline void begin_java_frames(struct slot* slot) {
  const __u32 pid = slot->record.pid;
  const struct cairn_hotspot_process* process = bpf_map_lookup_elem(&jvms, &pid);
  slot->java_frames = slot->java_barrier = 0;
  slot->java.host = slot->record.slot;
  slot->runs_jvm = process != 0;
  if (!process || process->serial == slot->java.process.serial) return;
  slot->java.process = *process;
  slot->java.call_stub_return = 0;
}

// Adds the reader's frame to the section.
VERIFIED_ONCE int keep_java_frame(struct slot* slot) {
  struct java_section* section = slot ? java_section_of(slot) : 0;
  if (!section || slot->java_frames >= CAIRN_HOTSPOT_MOST_FRAMES) return 0;
  const struct cairn_hotspot_frame* frame = &slot->java.frame;
  section->frames[slot->java_frames++ & (CAIRN_HOTSPOT_MOST_FRAMES - 1)] = *frame;
  // The recorder must read a new method before the JVM frees it, or ends.
  const struct cairn_hotspot_counts* counts = &section->head.counts;
  const __u64 method = frame->subject + (frame->kind == CAIRN_HOTSPOT_COMPILED
                                             ? frame->detail + frame->position
                                             : counts->unloadings + counts->pauses);
  __u64* recent = &section->recent[hash_of(method) & (sizeof section->recent / sizeof method - 1)];
  if (*recent != method) wake_recorder_soon(slot);
  *recent = method;
  return 0;
}

// The verifier lets a global function reach only its own argument, and not the slot around that.
CAIRN_READER_INLINE void cairn_hotspot_keep(struct cairn_hotspot_walk* walk) {
  const __u32 index = walk->host;
  keep_java_frame(bpf_map_lookup_elem(&slots, &index));
}

static __always_inline __u64 known_register(struct slot* slot, __u32 number) {
  __u64 value = 0;
  return cairn_fast_register(&slot->walk, number, &value) ? 0 : value;
}

// Leaves the rule of the walk's frame with the excerpt's. Returns zero if it has none.
VERIFIED_ONCE int find_java_rule(struct slot* slot) {
  enum { RAX = 0, R13 = 13 };
  if (!slot || !slot->runs_jvm) return 0;
  struct cairn_hotspot_walk* java = &slot->java;
  java->has_java_callee = slot->java_frames && java->frame.depth + 1U == slot->walk.depth &&
                          java->frame.kind != CAIRN_HOTSPOT_NOTHING;
  java->pc = slot->walk.pc;
  java->sp = slot->walk.registers[CAIRN_FAST_SP];
  java->fp = known_register(slot, CAIRN_FAST_FP);
  java->rax = slot->walk.depth ? 0 : slot->walk.registers[RAX];
  java->rbx = slot->walk.depth ? 0 : slot->walk.registers[CAIRN_FAST_SECOND];
  java->r13 = slot->walk.depth ? 0 : slot->walk.registers[R13];
  java->is_exact = slot->walk.exact;
  cairn_hotspot_step(java);
  if (java->frame.kind == CAIRN_HOTSPOT_NOTHING) return 0;
  java->frame.depth = slot->walk.depth;
  keep_java_frame(slot);
  if (java->frame.kind == CAIRN_HOTSPOT_BARRIER) slot->java_barrier = java->fp;
  if (java->frame.shape == CAIRN_HOTSPOT_UNKNOWN) {
    if (cairn_hotspot_needs_machine_code(&java->frame)) return 0;
    // A hand-over would get no further. The recorder marks the stack.
    java->rule = (struct cairn_fast_rule){.kind = CAIRN_FAST_ROOT};
  }
  slot->excerpt.rule = java->rule;
  return 1;
}

// For a word of a hand-over's stack. Returns whether the recorder can return there without a copy
// of the code.
VERIFIED_ONCE int note_java_code(struct slot* slot, __u64 address) {
  if (!slot || !slot->runs_jvm) return 0;
  struct cairn_hotspot_walk* java = &slot->java;
  if (!java->call_stub_return && !cairn_hotspot_find_heaps(java)) return 0;
  if (cairn_hotspot_is_interpreter(java, address) || address == java->call_stub_return) return 1;
  if (!cairn_hotspot_find_blob(java, address)) return 0;
  if (!cairn_hotspot_is_nmethod(java)) {
    // The cursor is just past this word, and a frame pointer lies before it.
    if (cairn_hotspot_is_barrier(java, address))
      slot->java_barrier = cairn_reader_word(slot->cursor - 2 * sizeof address);
    return 0;
  }
  java->frame = (struct cairn_hotspot_frame){
      .subject = java->blob, .detail = cairn_hotspot_field(java, java->process.layout.nmethod_id)};
  keep_java_frame(slot);
  return 1;
}

VERIFIED_ONCE int add_java_frames(struct slot* slot) {
  enum { FRAME_WORDS = sizeof(struct cairn_hotspot_frame) / sizeof(__u64) };
  enum { HEAD_WORDS = sizeof(struct cairn_hotspot_section) / sizeof(__u64) };
  struct java_section* section = slot ? java_section_of(slot) : 0;
  if (!section || !slot->runs_jvm) return 0;
  if (slot->java_barrier) cairn_hotspot_note_chunks(&slot->java, slot->java_barrier);
  if (!slot->java_frames && slot->record.type < CAIRN_RECORD_HAND_OVER) return 0;
  const __s64 room = CAIRN_FAST_MAX_DEPTH - 1 - HEAD_WORDS - slot->record.user_words;
  if (room < 0) return 0;
  const __u64 frames =
      bounded(bounded(slot->java_frames, (__u64)room / FRAME_WORDS), CAIRN_HOTSPOT_MOST_FRAMES);
  struct cairn_hotspot_counts counts = {};
  cairn_hotspot_count(&slot->java, &counts);
  // The recorder must then read the methods again, before the next change.
  if (counts.unloadings != section->head.counts.unloadings ||
      counts.pauses != section->head.counts.pauses)
    slot->bytes_since_wake = settings.ring_wake_bytes;
  section->head.serial = slot->java.process.serial;
  section->head.counts = counts;
  add_section(slot, CAIRN_SECTION_JAVA, section, HEAD_WORDS + frames * FRAME_WORDS);
  return 0;
}
#else
static __always_inline void begin_java_frames(struct slot* slot) {}
static __always_inline int find_java_rule(struct slot* slot) { return 0; }
static __always_inline int note_java_code(struct slot* slot, __u64 address) { return 0; }
static __always_inline void add_java_frames(struct slot* slot) {}
#endif
