// Hosts the reader of one interpreter's frames, which CAIRN_READS names.
#pragma once

#include "capture/bpf/slot.h"
#include "runtimes/reading/reader.h"

// A window that is opened at a code object's last field also holds its first.
enum { WINDOW_BYTES = 336, WINDOW_BYTES_BEFORE = 112, KNOWN_THREADS = 256 };

struct known_thread {
  __u64 tid;
  __u64 state;
  __u64 next_naming;
};

struct reader {
  struct cairn_reading walk;  // First, so that a pointer to it is one to the reader.
  struct known_thread threads[KNOWN_THREADS];
  __u32 slot;
};

// One for each slot.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, struct reader);
} readers SEC(".maps");

// By process ID in the recorder's namespace.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, MOST_PROCESSES);
  __type(key, __u32);
  __type(value, struct cairn_interpreter);
} interpreters SEC(".maps");

// One read costs as much as a few hundred bytes do, and an object's fields lie close together. If
// it fails, the word at the address is taken as zero.
VERIFIED_ONCE int move_reading_window(struct cairn_reading* walk, __u64 address) {
  if (!walk) return 0;
  const __u64 page = address & -(__u64)CAIRN_FAST_PAGE_BYTES;
  const __u64 start = address - page < WINDOW_BYTES_BEFORE ? page : address - WINDOW_BYTES_BEFORE;
  const __u64 bytes = bounded(page + CAIRN_FAST_PAGE_BYTES - start, WINDOW_BYTES);
  walk->window_start = start;
  walk->window_words = bytes / sizeof(__u64);
  if (address & 7 || bpf_probe_read_user(walk->window, bytes, (void*)start)) {
    walk->window_start = address;
    walk->window_words = walk->window[0] = 0;
    walk->has_failed = 1;
  }
  return 0;
}

// In BPF, a return from a function can cost more than all of this does.
CAIRN_READER_INLINE __u64 cairn_reading_read(struct cairn_reading* walk, __u64 address, __u64 mask,
                                             int may_change) {
  // The rotation makes an address that is not aligned lie far outside.
  const __u64 offset = address - walk->window_start;
  if ((offset >> 3 | offset << 61) >= walk->window_words) move_reading_window(walk, address);
  const __u64 index = (address - walk->window_start) / sizeof(__u64);
  return walk->window[index & (CAIRN_READING_WINDOW_WORDS - 1)] & mask;
}

CAIRN_READER_INLINE void cairn_reading_copy(struct cairn_reading* walk, void* to, __u64 bytes,
                                            __u64 address) {
  // A short text has come with its header.
  const __u64 offset = address - walk->window_start, held = walk->window_words * sizeof(__u64);
  if (offset < held && bytes <= held - offset) {
    bpf_probe_read_kernel(to, bytes, (void*)walk->window + bounded(offset, WINDOW_BYTES));
  } else if (bpf_probe_read_user(to, bytes, (void*)address)) {
    walk->has_failed = 1;
  }
}

CAIRN_READER_INLINE __u64 cairn_reading_frame_start(struct cairn_reading* walk, __u32 depth) {
  const __u32 index = ((struct reader*)walk)->slot;
  const struct slot* slot = bpf_map_lookup_elem(&slots, &index);
  return slot ? slot->frame_starts[bounded(depth, CAIRN_FAST_MAX_DEPTH - 1)] : 0;
}

static __always_inline const struct cairn_interpreter* interpreter_of(const struct slot* slot) {
  const __u32 pid = slot->record.pid, origin = slot->origin;
  const struct cairn_interpreter* process = bpf_map_lookup_elem(&interpreters, &pid);
  // The recorder may have yet to hear of a fork.
  return process ? process : bpf_map_lookup_elem(&interpreters, &origin);
}

static __always_inline __u64 awaited_futex(struct task_struct* task) {
  enum { COMMAND = 0x7f, WAIT = 0, WAIT_BITSET = 9 };
  const struct pt_regs* registers = (void*)bpf_task_pt_regs(task);
  __u64 arguments[6];
  copy_arguments(registers, arguments);
  const __u64 command = arguments[1] & COMMAND;
  const int waits = command == WAIT || command == WAIT_BITSET;
  return waits && system_call_number(registers) == FUTEX ? arguments[0] : 0;
}

// Null if the thread has no frames. Otherwise the walk holds a section of at most `room` words.
static __always_inline const struct cairn_reading* read_interpreter(
    const struct slot* slot, const struct cairn_interpreter* process, __u32 native_frames,
    __u32 room) {
  const __u64 naming_interval = 100 * 1000 * 1000;
  const struct cairn_record* record = &slot->record;
  const __u32 index = record->slot, pid = record->pid;
  struct reader* reader = bpf_map_lookup_elem(&readers, &index);
  if (!reader) return 0;
  struct known_thread* thread = &reader->threads[record->tid & (KNOWN_THREADS - 1)];
  if (thread->tid != record->tid) *thread = (struct known_thread){.tid = record->tid};

  struct task_struct* task = bpf_get_current_task_btf();
  struct cairn_reading* walk = &reader->walk;
  walk->process = *process;
  walk->thread_pointer = thread_pointer(task);
#ifdef CAIRN_READS_PYTHON
  walk->futex = awaited_futex(task);
#endif
  copy_interpreter_registers(&slot->registers, (__u64*)&walk->registers);
  walk->native_frames = native_frames;
  walk->stack_start = sp_of(&slot->registers);
  walk->stack_end = slot->first_stack_end;
  walk->is_first_thread = record->tid == pid;
  reader->slot = index;
  walk->hint = thread->state;
  walk->wants_name = record->tid != pid && record->time >= thread->next_naming;
  walk->pid = pid;
  walk->room = room;
  walk->losses = slot->losses;
  walk->window_words = 0;
  if (!walk->thread_pointer) return 0;
  const __u32 words = cairn_read_thread(walk);
  thread->state = walk->found_thread;
  if (walk->found_thread && walk->wants_name) thread->next_naming = record->time + naming_interval;
  return words ? walk : 0;
}
