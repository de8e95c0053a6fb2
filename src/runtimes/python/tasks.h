// Names the asyncio task that runs a coroutine, for reader.h. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/python/code_objects.h"

// `name` is a string, or the number from which Python makes one when it is asked for.
CAIRN_READER_FUNCTION int cairn_python_put_task(struct cairn_reading* walk, __u64 name, __u64 type,
                                                __u64 detail) {
  enum { DIGIT_COUNT_SHIFT = 3, MOST_NAME_BYTES = 256 };
  if (!walk) return 0;
  const __u64 start = walk->used;
  const __u64 flags = cairn_python_flags(walk, cairn_python_member(walk, name, CAIRN_PYTHON_TYPE));
  if (flags & CAIRN_PYTHON_IS_INTEGER) {
    const __u64 count = cairn_python_member(walk, name, CAIRN_PYTHON_SIZE) >> DIGIT_COUNT_SHIFT;
    const __u64 number = cairn_python_integer(walk, name, count);
    cairn_reading_put(walk, type, detail, 0, number);
    if (!number) walk->has_failed = 1;
  } else {
    cairn_reading_put(walk, type, detail, 0, 0);
    cairn_python_put_text(walk, name, MOST_NAME_BYTES);
  }
  if (cairn_reading_is_full(walk)) walk->has_failed = 1;
  if (walk->has_failed) walk->used = start;
  return 0;
}

// Each round takes one step from a task to what awaits it, or looks at one place in a set of those.
static long cairn_python_follow_awaiter(__u32 round, struct cairn_reading** state) {
  enum { SET_ENTRY_BYTES = 16 };
  struct cairn_reading* walk = *state;
  const struct cairn_python_task_layout* layout = &walk->process.python.task;
  __u64 next = 0;
  (void)round;
  if (walk->cursor < walk->python.end) {
    const int is_removed = cairn_reading_word(walk, walk->cursor + 8) == ~0ULL;
    next = is_removed ? 0 : cairn_reading_word(walk, walk->cursor);
    walk->cursor += SET_ENTRY_BYTES;
    if (!next) return walk->has_failed != 0;
  } else {
    next = walk->python.task ? cairn_reading_word(walk, walk->python.task + layout->awaited_by) : 0;
    if (!next) return 1;
    if (cairn_reading_part(walk, walk->python.task + layout->is_awaited_by_set, 1)) {
      walk->python.has_several = cairn_python_member(walk, next, CAIRN_PYTHON_SET_USED) > 1;
      walk->cursor = cairn_python_member(walk, next, CAIRN_PYTHON_SET_TABLE);
      walk->python.end =
          walk->cursor +
          (cairn_python_member(walk, next, CAIRN_PYTHON_SET_MASK) + 1) * SET_ENTRY_BYTES;
      walk->python.task = 0;
      return 0;
    }
  }
  // A stack has room for only one line of callers, so it ends where the tasks branch.
  if (!walk->python.has_several) walk->python.task = next, walk->cursor = walk->python.end;
  if (cairn_reading_part(walk, next + layout->is_task, 1)) {
    cairn_python_put_task(walk, cairn_reading_word(walk, next + layout->name), CAIRN_ENTRY_AWAITER,
                          walk->python.has_several);
  }
  return walk->has_failed != 0;
}

CAIRN_READER_INLINE void cairn_python_put_published_task(struct cairn_reading* walk) {
  enum { MOST_STEPS = 128 };
  const struct cairn_python_task_layout* layout = &walk->process.python.task;
  const __u64 task = cairn_reading_word(walk, walk->thread + layout->thread_task);
  if (!task || cairn_reading_word(walk, task + layout->coroutine) != walk->python.coroutine) return;
  cairn_python_put_task(walk, cairn_reading_word(walk, task + layout->name), CAIRN_ENTRY_TASK, 0);
  if (walk->has_failed) return;
  walk->python.task = task;
  walk->cursor = walk->python.end = walk->python.has_several = 0;
  CAIRN_READER_LOOP(MOST_STEPS, cairn_python_follow_awaiter, walk);
}

// The dictionary from each event loop to its running task, or zero.
CAIRN_READER_FUNCTION __u64 cairn_python_running_tasks(struct cairn_reading* walk) {
  if (!walk) return 0;
  struct cairn_python_task_table* table =
      &walk->python.task_tables[walk->pid & (CAIRN_PYTHON_TASK_TABLES - 1)];
  const __u64 modules =
      cairn_reading_word(walk, walk->python.interpreter + CAIRN_PYTHON_OFFSET(interpreter_modules));
  const __u64 count = cairn_python_member(walk, modules, CAIRN_PYTHON_SIZE);
  const __u64 process = cairn_reading_mix((__u64)walk->pid << 32 | walk->process.serial, 0);
  const __u64 key = cairn_reading_mix(process + walk->python.interpreter_id, modules);
  if (table->key == key && table->modules == count) return table->dict;
  table->key = key;
  table->modules = count;
  cairn_python_open_dict(walk, modules);
  const __u64 module = cairn_python_find(walk, "_asyncio");
  cairn_python_open_dict(walk, cairn_python_member(walk, module, CAIRN_PYTHON_MODULE_DICT));
  return table->dict = cairn_python_find(walk, "_current_tasks");
}

// A task's layout differs even between patch releases, but its name always follows its coroutine.
// Each round looks at one word of a running task, or goes on to the next task.
static long cairn_python_match_task(__u32 round, struct cairn_reading** state) {
  struct cairn_reading* walk = *state;
  (void)round;
  if (walk->cursor + 8 < walk->python.end) {
    const int is_match = cairn_reading_word(walk, walk->cursor) == walk->python.coroutine;
    walk->cursor += 8;
    if (is_match) walk->found = cairn_reading_word(walk, walk->cursor);
    return is_match || walk->has_failed;
  }
  if (walk->python.entry_count == 0) return 1;
  const __u64 task = cairn_python_value(walk, --walk->python.entry_count);
  if (!task) return walk->has_failed != 0;
  const __u64 type = cairn_python_member(walk, task, CAIRN_PYTHON_TYPE);
  walk->cursor = task + CAIRN_PYTHON_OFFSET(head);
  walk->python.end = task + cairn_python_member(walk, type, CAIRN_PYTHON_TYPE_SIZE);
  return 0;
}

// Adds nothing unless `coroutine` is that of a running task.
CAIRN_READER_FUNCTION int cairn_python_put_running_task(struct cairn_reading* walk) {
  enum { MOST_STEPS = 8 << 10 };
  if (!walk || !walk->python.coroutine) return 0;
  if (CAIRN_PYTHON_OFFSET(minor) < 14) {
    cairn_python_open_dict(walk, cairn_python_running_tasks(walk));
    walk->cursor = walk->python.end = walk->found = 0;
    CAIRN_READER_LOOP(MOST_STEPS, cairn_python_match_task, walk);
    if (walk->found) cairn_python_put_task(walk, walk->found, CAIRN_ENTRY_TASK, 0);
  } else if (walk->process.python.task.thread_task) {
    cairn_python_put_published_task(walk);
  }
  walk->python.coroutine = walk->has_failed = 0;
  return 0;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
