// Reads the Python frames of a thread that stands still. It is freestanding C, so that BPF, the
// heap shim and the recorder run the same code. objects.h says what a host must define.
//
// It finds the thread's state in each interpreter by the thread's pointer, which works with the GIL
// released and with any C library. The process may hold anything, so every loop has a bound.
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
static long cairn_python_match_waiter(__u32 round, struct cairn_python_walk** state) {
  enum { NEXT = 8, FUTEX_WORD = 20 };
  struct cairn_python_walk* walk = *state;
  (void)round;
  walk->found = walk->cursor + FUTEX_WORD == walk->futex;
  // glibc keeps a count there, which is no address.
  if (walk->found || walk->cursor >> 32 == 0) return 1;
  walk->cursor = cairn_python_word(walk, walk->cursor + NEXT);
  return 0;
}

CAIRN_READER_FUNCTION int cairn_python_is_waiter(struct cairn_python_walk* walk, __u64 condition) {
  enum { HEAD = 8, MOST_WAITERS = 1024 };
  if (!walk) return 0;
  walk->cursor = cairn_python_word(walk, condition + HEAD);
  CAIRN_READER_LOOP(MOST_WAITERS, cairn_python_match_waiter, walk);
  return walk->found != 0;
}

// The GIL's two condition variables and their locks lie inside it.
CAIRN_READER_INLINE void cairn_python_note_gil_wait(struct cairn_python_walk* walk) {
  enum { MOST_GIL_BYTES = 216, MUSL_CONDITION = 16, MUSL_SWITCH_CONDITION = 104 };
  const __u64 gil =
      CAIRN_PYTHON_OFFSET(runtime_gil)
          ? walk->process.runtime + CAIRN_PYTHON_OFFSET(runtime_gil)
          : cairn_python_word(walk, walk->interpreter + CAIRN_PYTHON_OFFSET(interpreter_gil));
  const __u64 locked = gil + CAIRN_PYTHON_OFFSET(gil_locked);
  if (walk->futex - gil >= MOST_GIL_BYTES &&
      !cairn_python_is_waiter(walk, locked + MUSL_CONDITION) &&
      !cairn_python_is_waiter(walk, locked + MUSL_SWITCH_CONDITION))
    return;
  const __u64 holder = cairn_python_word(walk, gil + CAIRN_PYTHON_OFFSET(gil_holder));
  const int is_held = cairn_python_part(walk, locked, 4) == 1;
  cairn_python_put(walk, CAIRN_PYTHON_GIL_WAIT, 0, 0, is_held ? holder : 0);
  walk->futex = 0;
}

// On aarch64, the thread pointer lies a little past what pthread_self gives.
CAIRN_READER_INLINE int cairn_python_is_own_id(const struct cairn_python_walk* walk, __u64 id) {
  return walk->thread_pointer - id < 4096;
}

CAIRN_READER_INLINE int cairn_python_is_own(struct cairn_python_walk* walk, __u64 thread) {
  return cairn_python_is_own_id(
      walk, cairn_python_fixed(walk, thread + CAIRN_PYTHON_OFFSET(thread_id), 8));
}

CAIRN_READER_INLINE int cairn_python_is_listed(struct cairn_python_walk* walk, __u64 thread) {
  const __u64 previous = cairn_python_word(walk, thread + CAIRN_PYTHON_OFFSET(thread_previous));
  const __u64 link = previous ? previous + CAIRN_PYTHON_OFFSET(thread_next)
                              : walk->interpreter + CAIRN_PYTHON_OFFSET(interpreter_threads);
  return cairn_python_word(walk, link) == thread;
}

CAIRN_READER_FUNCTION int cairn_python_visit_interpreter(struct cairn_python_walk* walk) {
  if (!walk || !walk->next_interpreter) return CAIRN_PYTHON_DONE;
  const __u64 interpreter = walk->interpreter = walk->next_interpreter;
  walk->next_interpreter =
      cairn_python_word(walk, interpreter + CAIRN_PYTHON_OFFSET(interpreter_next));
  walk->interpreter_id = cairn_python_word(walk, interpreter + CAIRN_PYTHON_OFFSET(interpreter_id));
  if (walk->futex) cairn_python_note_gil_wait(walk);
  // With several interpreters, the thread can have a state in each.
  const __u64 hint = walk->hint;
  if (hint && (walk->next_interpreter || !cairn_python_is_own(walk, hint) ||
               !(walk->is_hint_live || cairn_python_is_listed(walk, hint)))) {
    walk->hint = 0;
  }
  walk->next_thread =
      walk->hint ? hint
                 : cairn_python_word(walk, interpreter + CAIRN_PYTHON_OFFSET(interpreter_threads));
  return CAIRN_PYTHON_AT_THREAD;
}

CAIRN_READER_FUNCTION int cairn_python_enter_loop(struct cairn_python_walk* walk, __u64 loop) {
  if (!walk) return CAIRN_PYTHON_DONE;
  const __u64 outer = CAIRN_PYTHON_OFFSET(loop_outer);
  walk->loop = loop;
  walk->lacks_entry = 0;
  walk->frame = cairn_python_word(walk, loop + outer - 8);
  walk->outer_loop = cairn_python_word(walk, loop + outer);
  walk->last_frame = walk->outer_loop ? cairn_python_word(walk, walk->outer_loop + outer - 8) : 0;
  if (!walk->has_failed) return CAIRN_PYTHON_AT_FRAME;
  cairn_python_put(walk, CAIRN_PYTHON_CUT, 0, 0, 0);
  return CAIRN_PYTHON_AT_INTERPRETER;
}

CAIRN_READER_FUNCTION int cairn_python_visit_thread(struct cairn_python_walk* walk) {
  if (!walk) return CAIRN_PYTHON_DONE;
  const __u64 thread = walk->thread = walk->next_thread;
  if (!thread) return CAIRN_PYTHON_AT_INTERPRETER;
  walk->next_thread =
      walk->hint ? 0 : cairn_python_word(walk, thread + CAIRN_PYTHON_OFFSET(thread_next));
  if (!cairn_python_is_own(walk, thread)) return CAIRN_PYTHON_AT_THREAD;
  const __u64 top = cairn_python_word(walk, thread + CAIRN_PYTHON_OFFSET(thread_frame));
  if (!top) return CAIRN_PYTHON_AT_THREAD;
  cairn_python_put(walk, CAIRN_PYTHON_THREAD, 0, 0, thread);
  walk->outermost_frame = walk->coroutine = walk->marked_frame = walk->visited = 0;
  walk->loop = walk->outer_loop = walk->last_frame = walk->popped_bytes = walk->lacks_entry = 0;
  walk->frame = top;
  if (!CAIRN_PYTHON_OFFSET(loop_outer)) return CAIRN_PYTHON_AT_FRAME;
  const __u64 frames_top = thread + CAIRN_PYTHON_OFFSET(thread_frames_top);
  walk->popped_start = cairn_python_fixed(walk, frames_top, 8);
  walk->popped_bytes = cairn_python_fixed(walk, frames_top + 8, 8) - walk->popped_start;
  return cairn_python_enter_loop(walk, top);
}

// A thread of the threading module starts in a method of its Thread object.
CAIRN_READER_FUNCTION int cairn_python_put_thread_name(struct cairn_python_walk* walk) {
  enum { MOST_NAME_BYTES = 256 };
  if (!walk ||
      !cairn_python_part(walk, walk->outermost_code + CAIRN_PYTHON_OFFSET(code_arguments), 4))
    return 0;
  cairn_python_open_attributes(
      walk,
      cairn_python_reference(walk, walk->outermost_frame + CAIRN_PYTHON_OFFSET(frame_locals)));
  const __u64 ident = cairn_python_find(walk, "_ident");
  if (!ident) return 0;
  // It may be another thread's object, or have no ID yet. An ID is two digits of an integer.
  if (!cairn_python_is_own_id(walk, cairn_python_integer(walk, ident, 2))) {
    walk->wants_name = 0;  // The host then asks again at the next event.
    return 0;
  }
  const __u64 name = cairn_python_find(walk, "_name"), start = walk->used;
  cairn_python_put(walk, CAIRN_PYTHON_THREAD_NAME, 0, 0, 0);
  cairn_python_put_text(walk, name, MOST_NAME_BYTES);
  if (walk->has_failed || cairn_python_is_full(walk)) walk->used = start;
  return 0;
}

CAIRN_READER_INLINE int cairn_python_leave_loop(struct cairn_python_walk* walk) {
  if (walk->loop) cairn_python_put(walk, CAIRN_PYTHON_ANCHOR, 0, 0, walk->loop);
  if (walk->outer_loop) return cairn_python_enter_loop(walk, walk->outer_loop);
  if (!walk->outermost_frame) return CAIRN_PYTHON_AT_THREAD;
  walk->found_thread = walk->thread;
  cairn_python_put_running_task(walk);
  // Up to 3.10, a generator may have no caller while an exception is thrown into its delegate.
  if (walk->lacks_resumer) cairn_python_put(walk, CAIRN_PYTHON_CUT, 0, 0, 0);
  if (walk->wants_name) cairn_python_put_thread_name(walk);
  return CAIRN_PYTHON_AT_INTERPRETER;
}

// Gives up the rest of this loop's frames.
CAIRN_READER_INLINE int cairn_python_cut(struct cairn_python_walk* walk, int are_false) {
  cairn_python_put(walk, CAIRN_PYTHON_CUT, are_false, 0, 0);
  walk->frame = walk->last_frame;
  walk->coroutine = walk->lacks_entry = 0;
  return CAIRN_PYTHON_AT_FRAME;
}

// Where the instructions start that the frame runs. Zero if its position is an offset already.
CAIRN_READER_INLINE __u64 cairn_python_base(struct cairn_python_walk* walk, __u64 frame,
                                            __u64 code) {
  if (!CAIRN_PYTHON_OFFSET(code_instructions)) return 0;
  const __u64 offset = CAIRN_PYTHON_OFFSET(frame_copy);
  const __u64 copy = offset ? cairn_python_part(walk, frame + offset, 4) : 0;
  if (!copy) return code + CAIRN_PYTHON_OFFSET(code_instructions);
  const __u64 copies = cairn_python_word(walk, code + CAIRN_PYTHON_OFFSET(code_copies));
  return cairn_python_word(walk, copies + 8 + copy * 8);
}

// Returns zero if the frame is not a true one.
CAIRN_READER_INLINE int cairn_python_put_frame(struct cairn_python_walk* walk, __u64 frame,
                                               __u64 owner) {
  enum { IS_COROUTINE = 0x80 };
  const __u64 minor = CAIRN_PYTHON_OFFSET(minor);
  const __u64 code = cairn_python_reference(walk, frame + CAIRN_PYTHON_OFFSET(frame_code));
  const __u64 place = frame + CAIRN_PYTHON_OFFSET(frame_position);
  const __u64 position = cairn_python_part(walk, place, 4);
  __u64 generator = 0;
  if (minor <= 10)
    generator = cairn_python_word(walk, frame + CAIRN_PYTHON_OFFSET(frame_generator));
  if (owner == CAIRN_PYTHON_OF_GENERATOR) generator = frame - CAIRN_PYTHON_OFFSET(generator_frame);
  const __u64 base = cairn_python_base(walk, frame, code);
  const __s32 offset = cairn_python_offset(minor, position, base);
  const int is_coroutine =
      generator &&
      cairn_python_fixed(walk, code + CAIRN_PYTHON_OFFSET(code_flags), 4) & IS_COROUTINE;
  // Python hides a frame that has yet to start, and so also those that are only its own means.
  const int is_hidden =
      base && !generator &&
      offset < 2 * (__s64)cairn_python_fixed(walk, code + CAIRN_PYTHON_OFFSET(code_first_shown), 4);
  const __u64 identity = walk->has_failed ? 0 : cairn_python_identify(walk, code);
  if (!identity) return 0;
  if (is_hidden) return 1;
  if (!is_coroutine) cairn_python_put_running_task(walk);
  if (!walk->outermost_frame && !walk->found_thread)
    walk->top_position = place, walk->top_base = base;
  cairn_python_put(walk, CAIRN_PYTHON_FRAME, 0, (__u32)offset, identity);
  walk->coroutine = is_coroutine ? generator : 0;
  walk->outermost_frame = frame;
  walk->outermost_code = code;
  walk->lacks_resumer = minor <= 10 && generator;
  return 1;
}

CAIRN_READER_FUNCTION int cairn_python_visit_frame(struct cairn_python_walk* walk) {
  if (!walk) return CAIRN_PYTHON_DONE;
  const __u64 frame = walk->frame;
  if (frame == walk->last_frame && !walk->lacks_entry) return cairn_python_leave_loop(walk);
  // A generator has no caller for a moment as it starts or stops. A cycle comes back to a frame
  // that was marked at some power of two.
  if (!frame || frame == walk->last_frame || frame == walk->marked_frame)
    return cairn_python_cut(walk, 1);
  walk->visited++;
  if ((walk->visited & (walk->visited - 1)) == 0) walk->marked_frame = frame;
  walk->frame = cairn_python_word(walk, frame + CAIRN_PYTHON_OFFSET(frame_previous));
  const __u64 owner = CAIRN_PYTHON_OFFSET(frame_owner) ? cairn_python_owner_of(walk, frame) : 0;
  if (walk->has_failed || owner > CAIRN_PYTHON_LAST_OWNER) return cairn_python_cut(walk, 0);
  if (CAIRN_PYTHON_OFFSET(minor) == 12 && walk->visited == 1 && !walk->frame &&
      owner == CAIRN_PYTHON_OF_GENERATOR) {
    walk->frame = cairn_python_find_resumer(walk, frame);
    return walk->has_failed ? cairn_python_cut(walk, 0) : CAIRN_PYTHON_AT_FRAME;
  }
  walk->lacks_entry = CAIRN_PYTHON_OFFSET(minor) >= 12 && owner < CAIRN_PYTHON_OF_LOOP;
  if (owner >= CAIRN_PYTHON_OF_LOOP) {
    if (!walk->loop) cairn_python_put(walk, CAIRN_PYTHON_ANCHOR, 0, 0, frame);
    return CAIRN_PYTHON_AT_FRAME;
  }
  // A loop links its record a moment before it fills that, which then has the frame of its last
  // run.
  if (frame - walk->popped_start < walk->popped_bytes) return CAIRN_PYTHON_AT_FRAME;
  return cairn_python_put_frame(walk, frame, owner) ? CAIRN_PYTHON_AT_FRAME
                                                    : cairn_python_cut(walk, 0);
}

static long cairn_python_step(__u32 round, struct cairn_python_walk** state) {
  struct cairn_python_walk* walk = *state;
  (void)round;
  if (cairn_python_is_full(walk)) return 1;
  walk->has_failed = 0;
  walk->phase = walk->phase == CAIRN_PYTHON_AT_FRAME    ? cairn_python_visit_frame(walk)
                : walk->phase == CAIRN_PYTHON_AT_THREAD ? cairn_python_visit_thread(walk)
                                                        : cairn_python_visit_interpreter(walk);
  return walk->phase == CAIRN_PYTHON_DONE;
}

// Writes a section into `words`, and returns its length. That is zero if there is nothing to say.
CAIRN_READER_INLINE __u32 cairn_python_read_thread(struct cairn_python_walk* walk) {
  enum { MOST_STEPS = 32 << 10 };
  walk->walks++;
  walk->used = walk->described_words = walk->found_thread = walk->top_position = 0;
  walk->hashed_file = 0;
  walk->text_type = ~0ULL;
  if (walk->room > CAIRN_PYTHON_MOST_WORDS) walk->room = CAIRN_PYTHON_MOST_WORDS;
  cairn_python_put(walk, CAIRN_PYTHON_PROCESS, 0, walk->process.serial, 0);
  walk->next_interpreter =
      cairn_python_word(walk, walk->process.runtime + CAIRN_PYTHON_OFFSET(runtime_interpreters));
  walk->phase = CAIRN_PYTHON_AT_INTERPRETER;
  CAIRN_READER_LOOP(MOST_STEPS, cairn_python_step, walk);
  if (walk->phase == CAIRN_PYTHON_AT_FRAME) {
    cairn_python_cut(walk, 0);
    if (walk->loop) cairn_python_put(walk, CAIRN_PYTHON_ANCHOR, 0, 0, walk->loop);
  }
  return walk->used > 2 ? walk->used : 0;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
