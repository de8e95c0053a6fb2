// Reads the Python frames of a thread that stands still. This is freestanding C.
//
// It finds the thread's state in each interpreter by the thread's pointer, which works with the GIL
// released and with any C library.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/python/resumer.h"
#include "runtimes/python/tasks.h"

enum cairn_python_phase {
  CAIRN_PYTHON_AT_INTERPRETER,
  CAIRN_PYTHON_AT_THREAD,
  CAIRN_PYTHON_AT_FRAME,
  CAIRN_PYTHON_DONE
};

// A position in a frame, as an offset in its instructions.
CAIRN_READER_INLINE __u32 cairn_python_offset(__u32 minor, __u64 position, __u64 base) {
  return minor == 10 ? position * 2 : position - base;
}

// With musl, each thread that waits for a condition variable has a futex of its own, in a node of
// that variable's list.
static long cairn_python_match_waiter(__u32 round, struct cairn_reading** state) {
  enum { NEXT = 8, FUTEX_WORD = 20 };
  struct cairn_reading* walk = *state;
  (void)round;
  walk->found = walk->cursor + FUTEX_WORD == walk->futex;
  // glibc keeps a count there, which is no address.
  if (walk->found || walk->cursor >> 32 == 0) return 1;
  walk->cursor = cairn_reading_word(walk, walk->cursor + NEXT);
  return 0;
}

CAIRN_READER_FUNCTION int cairn_python_is_waiter(struct cairn_reading* walk, __u64 condition) {
  enum { HEAD = 8, MOST_WAITERS = 1024 };
  if (!walk) return 0;
  walk->cursor = cairn_reading_word(walk, condition + HEAD);
  CAIRN_READER_LOOP(MOST_WAITERS, cairn_python_match_waiter, walk);
  return walk->found != 0;
}

// The GIL's two condition variables and their locks lie inside it.
CAIRN_READER_INLINE void cairn_python_note_gil_wait(struct cairn_reading* walk) {
  enum { MOST_GIL_BYTES = 216, MUSL_CONDITION = 16, MUSL_SWITCH_CONDITION = 104 };
  const __u64 gil = CAIRN_PYTHON_OFFSET(runtime_gil)
                        ? walk->process.runtime + CAIRN_PYTHON_OFFSET(runtime_gil)
                        : cairn_reading_word(walk, walk->python.interpreter +
                                                       CAIRN_PYTHON_OFFSET(interpreter_gil));
  const __u64 locked = gil + CAIRN_PYTHON_OFFSET(gil_locked);
  if (walk->futex - gil >= MOST_GIL_BYTES &&
      !cairn_python_is_waiter(walk, locked + MUSL_CONDITION) &&
      !cairn_python_is_waiter(walk, locked + MUSL_SWITCH_CONDITION))
    return;
  const __u64 holder = cairn_reading_word(walk, gil + CAIRN_PYTHON_OFFSET(gil_holder));
  const int is_held = cairn_reading_part(walk, locked, 4) == 1;
  cairn_reading_put(walk, CAIRN_ENTRY_GIL_WAIT, 0, 0, is_held ? holder : 0);
  walk->futex = 0;
}

// On aarch64, the thread pointer lies a little past what pthread_self gives.
CAIRN_READER_INLINE int cairn_python_is_own_id(const struct cairn_reading* walk, __u64 id) {
  return walk->thread_pointer - id < 4096;
}

CAIRN_READER_INLINE int cairn_python_is_own(struct cairn_reading* walk, __u64 thread) {
  return cairn_python_is_own_id(
      walk, cairn_reading_fixed(walk, thread + CAIRN_PYTHON_OFFSET(thread_id), 8));
}

CAIRN_READER_INLINE int cairn_python_is_listed(struct cairn_reading* walk, __u64 thread) {
  const __u64 previous = cairn_reading_word(walk, thread + CAIRN_PYTHON_OFFSET(thread_previous));
  const __u64 link = previous ? previous + CAIRN_PYTHON_OFFSET(thread_next)
                              : walk->python.interpreter + CAIRN_PYTHON_OFFSET(interpreter_threads);
  return cairn_reading_word(walk, link) == thread;
}

CAIRN_READER_FUNCTION int cairn_python_visit_interpreter(struct cairn_reading* walk) {
  if (!walk || !walk->python.next_interpreter) return CAIRN_PYTHON_DONE;
  const __u64 interpreter = walk->python.interpreter = walk->python.next_interpreter;
  walk->python.next_interpreter =
      cairn_reading_word(walk, interpreter + CAIRN_PYTHON_OFFSET(interpreter_next));
  walk->python.interpreter_id =
      cairn_reading_word(walk, interpreter + CAIRN_PYTHON_OFFSET(interpreter_id));
  if (walk->futex) cairn_python_note_gil_wait(walk);
  // With several interpreters, the thread can have a state in each.
  const __u64 hint = walk->hint;
  if (hint && (walk->python.next_interpreter || !cairn_python_is_own(walk, hint) ||
               !(walk->is_hint_live || cairn_python_is_listed(walk, hint)))) {
    walk->hint = 0;
  }
  walk->python.next_thread =
      walk->hint ? hint
                 : cairn_reading_word(walk, interpreter + CAIRN_PYTHON_OFFSET(interpreter_threads));
  return CAIRN_PYTHON_AT_THREAD;
}

CAIRN_READER_FUNCTION int cairn_python_enter_loop(struct cairn_reading* walk, __u64 loop) {
  if (!walk) return CAIRN_PYTHON_DONE;
  const __u64 outer = CAIRN_PYTHON_OFFSET(loop_outer);
  walk->python.loop = loop;
  walk->python.lacks_entry = 0;
  walk->frame = cairn_reading_word(walk, loop + outer - 8);
  walk->python.outer_loop = cairn_reading_word(walk, loop + outer);
  walk->python.last_frame =
      walk->python.outer_loop ? cairn_reading_word(walk, walk->python.outer_loop + outer - 8) : 0;
  if (!walk->has_failed) return CAIRN_PYTHON_AT_FRAME;
  cairn_reading_put(walk, CAIRN_ENTRY_CUT, 0, 0, 0);
  return CAIRN_PYTHON_AT_INTERPRETER;
}

CAIRN_READER_FUNCTION int cairn_python_visit_thread(struct cairn_reading* walk) {
  if (!walk) return CAIRN_PYTHON_DONE;
  const __u64 thread = walk->thread = walk->python.next_thread;
  if (!thread) return CAIRN_PYTHON_AT_INTERPRETER;
  walk->python.next_thread =
      walk->hint ? 0 : cairn_reading_word(walk, thread + CAIRN_PYTHON_OFFSET(thread_next));
  if (!cairn_python_is_own(walk, thread)) return CAIRN_PYTHON_AT_THREAD;
  const __u64 top = cairn_reading_word(walk, thread + CAIRN_PYTHON_OFFSET(thread_frame));
  if (!top) return CAIRN_PYTHON_AT_THREAD;
  cairn_reading_put(walk, CAIRN_ENTRY_THREAD, 0, 0, thread);
  walk->python.outermost_frame = walk->python.coroutine = walk->marked_frame = walk->visited = 0;
  walk->python.loop = walk->python.outer_loop = walk->python.last_frame =
      walk->python.popped_bytes = walk->python.lacks_entry = 0;
  walk->frame = top;
  if (!CAIRN_PYTHON_OFFSET(loop_outer)) return CAIRN_PYTHON_AT_FRAME;
  const __u64 frames_top = thread + CAIRN_PYTHON_OFFSET(thread_frames_top);
  walk->python.popped_start = cairn_reading_fixed(walk, frames_top, 8);
  walk->python.popped_bytes =
      cairn_reading_fixed(walk, frames_top + 8, 8) - walk->python.popped_start;
  return cairn_python_enter_loop(walk, top);
}

// A thread of the threading module starts in a method of its Thread object.
CAIRN_READER_FUNCTION int cairn_python_put_thread_name(struct cairn_reading* walk) {
  enum { MOST_NAME_BYTES = 256 };
  if (!walk || !cairn_reading_part(
                   walk, walk->python.outermost_code + CAIRN_PYTHON_OFFSET(code_arguments), 4))
    return 0;
  cairn_python_open_attributes(
      walk, cairn_python_reference(
                walk, walk->python.outermost_frame + CAIRN_PYTHON_OFFSET(frame_locals)));
  const __u64 ident = cairn_python_find(walk, "_ident");
  if (!ident) return 0;
  // It may be another thread's object, or have no ID yet. An ID is two digits of an integer.
  if (!cairn_python_is_own_id(walk, cairn_python_integer(walk, ident, 2))) {
    walk->wants_name = 0;  // The host then asks again at the next event.
    return 0;
  }
  const __u64 name = cairn_python_find(walk, "_name"), start = walk->used;
  cairn_reading_put(walk, CAIRN_ENTRY_THREAD_NAME, 0, 0, 0);
  cairn_python_put_text(walk, name, MOST_NAME_BYTES);
  if (walk->has_failed || cairn_reading_is_full(walk)) walk->used = start;
  return 0;
}

CAIRN_READER_INLINE int cairn_python_leave_loop(struct cairn_reading* walk) {
  if (walk->python.loop) cairn_reading_put(walk, CAIRN_ENTRY_ANCHOR, 0, 0, walk->python.loop);
  if (walk->python.outer_loop) return cairn_python_enter_loop(walk, walk->python.outer_loop);
  if (!walk->python.outermost_frame) return CAIRN_PYTHON_AT_THREAD;
  walk->found_thread = walk->thread;
  cairn_python_put_running_task(walk);
  // Up to 3.10, a generator may have no caller while an exception is thrown into its delegate.
  if (walk->python.lacks_resumer) cairn_reading_put(walk, CAIRN_ENTRY_CUT, 0, 0, 0);
  if (walk->wants_name) cairn_python_put_thread_name(walk);
  return CAIRN_PYTHON_AT_INTERPRETER;
}

// Gives up the rest of this loop's frames.
CAIRN_READER_INLINE int cairn_python_cut(struct cairn_reading* walk, int are_false) {
  cairn_reading_put(walk, CAIRN_ENTRY_CUT, are_false, 0, 0);
  walk->frame = walk->python.last_frame;
  walk->python.coroutine = walk->python.lacks_entry = 0;
  return CAIRN_PYTHON_AT_FRAME;
}

// Where the instructions start that the frame runs. Zero if its position is an offset already.
CAIRN_READER_INLINE __u64 cairn_python_base(struct cairn_reading* walk, __u64 frame, __u64 code) {
  if (!CAIRN_PYTHON_OFFSET(code_instructions)) return 0;
  const __u64 offset = CAIRN_PYTHON_OFFSET(frame_copy);
  const __u64 copy = offset ? cairn_reading_part(walk, frame + offset, 4) : 0;
  if (!copy) return code + CAIRN_PYTHON_OFFSET(code_instructions);
  const __u64 copies = cairn_reading_word(walk, code + CAIRN_PYTHON_OFFSET(code_copies));
  return cairn_reading_word(walk, copies + 8 + copy * 8);
}

// Returns zero if the frame is not a true one.
CAIRN_READER_INLINE int cairn_python_put_frame(struct cairn_reading* walk, __u64 frame,
                                               __u64 owner) {
  enum { IS_COROUTINE = 0x80 };
  const __u64 minor = CAIRN_PYTHON_OFFSET(minor);
  const __u64 code = cairn_python_reference(walk, frame + CAIRN_PYTHON_OFFSET(frame_code));
  const __u64 place = frame + CAIRN_PYTHON_OFFSET(frame_position);
  const __u64 position = cairn_reading_part(walk, place, 4);
  __u64 generator = 0;
  if (minor <= 10)
    generator = cairn_reading_word(walk, frame + CAIRN_PYTHON_OFFSET(frame_generator));
  if (owner == CAIRN_PYTHON_OF_GENERATOR) generator = frame - CAIRN_PYTHON_OFFSET(generator_frame);
  const __u64 base = cairn_python_base(walk, frame, code);
  const __s32 offset = cairn_python_offset(minor, position, base);
  const int is_coroutine =
      generator &&
      cairn_reading_fixed(walk, code + CAIRN_PYTHON_OFFSET(code_flags), 4) & IS_COROUTINE;
  // Python hides a frame that has yet to start, and so also those that are only its own means.
  const int is_hidden = base && !generator &&
                        offset < 2 * (__s64)cairn_reading_fixed(
                                         walk, code + CAIRN_PYTHON_OFFSET(code_first_shown), 4);
  const __u64 identity = walk->has_failed ? 0 : cairn_python_identify(walk, code);
  if (!identity) return 0;
  if (is_hidden) return 1;
  if (!is_coroutine) cairn_python_put_running_task(walk);
  if (!walk->python.outermost_frame && !walk->found_thread)
    walk->top_position = place, walk->top_base = base;
  cairn_reading_put(walk, CAIRN_ENTRY_FRAME, 0, (__u32)offset, identity);
  walk->python.coroutine = is_coroutine ? generator : 0;
  walk->python.outermost_frame = frame;
  walk->python.outermost_code = code;
  walk->python.lacks_resumer = minor <= 10 && generator;
  return 1;
}

CAIRN_READER_FUNCTION int cairn_python_visit_frame(struct cairn_reading* walk) {
  if (!walk) return CAIRN_PYTHON_DONE;
  const __u64 frame = walk->frame;
  if (frame == walk->python.last_frame && !walk->python.lacks_entry)
    return cairn_python_leave_loop(walk);
  // A generator has no caller for a moment as it starts or stops.
  if (!frame || frame == walk->python.last_frame || cairn_reading_is_cycle(walk, frame))
    return cairn_python_cut(walk, 1);
  walk->frame = cairn_reading_word(walk, frame + CAIRN_PYTHON_OFFSET(frame_previous));
  const __u64 owner = CAIRN_PYTHON_OFFSET(frame_owner) ? cairn_python_owner_of(walk, frame) : 0;
  if (walk->has_failed || owner > CAIRN_PYTHON_LAST_OWNER) return cairn_python_cut(walk, 0);
  if (CAIRN_PYTHON_OFFSET(minor) == 12 && walk->visited == 1 && !walk->frame &&
      owner == CAIRN_PYTHON_OF_GENERATOR) {
    walk->frame = cairn_python_find_resumer(walk, frame);
    return walk->has_failed ? cairn_python_cut(walk, 0) : CAIRN_PYTHON_AT_FRAME;
  }
  walk->python.lacks_entry = CAIRN_PYTHON_OFFSET(minor) >= 12 && owner < CAIRN_PYTHON_OF_LOOP;
  if (owner >= CAIRN_PYTHON_OF_LOOP) {
    if (!walk->python.loop) cairn_reading_put(walk, CAIRN_ENTRY_ANCHOR, 0, 0, frame);
    return CAIRN_PYTHON_AT_FRAME;
  }
  // A loop links its record a moment before it fills that, which then has the frame of its last
  // run.
  if (frame - walk->python.popped_start < walk->python.popped_bytes) return CAIRN_PYTHON_AT_FRAME;
  return cairn_python_put_frame(walk, frame, owner) ? CAIRN_PYTHON_AT_FRAME
                                                    : cairn_python_cut(walk, 0);
}

static long cairn_python_step(__u32 round, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  (void)round;
  if (cairn_reading_is_full(walk)) return 1;
  walk->has_failed = 0;
  walk->phase = walk->phase == CAIRN_PYTHON_AT_FRAME    ? cairn_python_visit_frame(walk)
                : walk->phase == CAIRN_PYTHON_AT_THREAD ? cairn_python_visit_thread(walk)
                                                        : cairn_python_visit_interpreter(walk);
  return walk->phase == CAIRN_PYTHON_DONE;
}

CAIRN_READER_INLINE void cairn_python_read_thread(struct cairn_reading* walk) {
  walk->python.hashed_file = 0;
  walk->python.text_type = ~0ULL;
  walk->python.next_interpreter =
      cairn_reading_word(walk, walk->process.runtime + CAIRN_PYTHON_OFFSET(runtime_interpreters));
  walk->phase = CAIRN_PYTHON_AT_INTERPRETER;
  CAIRN_READER_LOOP(CAIRN_READING_MOST_STEPS, cairn_python_step, walk);
  if (walk->phase == CAIRN_PYTHON_AT_FRAME) {
    cairn_python_cut(walk, 0);
    if (walk->python.loop) cairn_reading_put(walk, CAIRN_ENTRY_ANCHOR, 0, 0, walk->python.loop);
  }
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
