// Where CPython keeps what the reader needs. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include <linux/types.h>

// Offsets in bytes. One that is zero stands for a field that this version lacks, where a comment
// names versions.
struct cairn_python_layout {
  __u16 minor;
  __u16 head;  // The size of a PyObject. Most fields of the basic types count from here.

  __u16 runtime_interpreters;
  __u16 runtime_gil;  // Up to 3.11.
  __u16 interpreter_next;
  __u16 interpreter_id;
  __u16 interpreter_threads;
  __u16 interpreter_modules;
  __u16 interpreter_gil;  // From 3.12: a pointer.
  __u16 gil_holder;
  __u16 gil_locked;

  __u16 thread_previous;
  __u16 thread_next;
  __u16 thread_id;
  __u16 thread_frame;
  // In 3.11 and 3.12, thread_frame leads to a record on the C stack, one for each native frame of
  // the loop. That has its innermost frame, and then the record further out.
  __u16 loop_outer;
  __u16 thread_frames_top;  // The same versions. The limit of the frames' memory follows it.

  __u16 frame_previous;
  __u16 frame_code;
  __u16 frame_position;
  __u16 frame_locals;
  __u16 frame_generator;  // Up to 3.10.
  __u16 frame_owner;      // From 3.11, as the next.
  __u16 generator_frame;
  __u16 frame_copy;  // Free-threaded, from 3.14: which of code_copies the thread runs.

  __u16 code_name;
  __u16 code_file;
  __u16 code_lines;
  __u16 code_first_line;
  __u16 code_flags;
  __u16 code_arguments;
  __u16 code_instructions;  // From 3.11, as the next.
  __u16 code_first_shown;
  __u16 code_copies;

  __u16 text_kind_shift;  // In bits.
  __u16 text_ascii;
  __u16 text_other;
  __u16 type_keys;     // From 3.11, as the next.
  __u16 managed_dict;  // It lies before the object.
};

// From 3.14, asyncio publishes these. All are zero until it has been loaded.
struct cairn_python_task_layout {
  __u16 thread_task;
  __u16 name;
  __u16 coroutine;
  __u16 awaited_by;
  __u16 is_task;
  __u16 is_awaited_by_set;
};

// Offsets from the end of an object's head. They are the same in all versions.
enum {
  CAIRN_PYTHON_TYPE = -8,
  CAIRN_PYTHON_SIZE = 0,
  CAIRN_PYTHON_MODULE_DICT = 0,
  CAIRN_PYTHON_DIGITS = 8,
  CAIRN_PYTHON_BYTES = 16,
  CAIRN_PYTHON_TEXT_STATE = 16,
  CAIRN_PYTHON_DICT_KEYS = 16,
  CAIRN_PYTHON_DICT_VALUES = 24,
  CAIRN_PYTHON_SET_USED = 8,
  CAIRN_PYTHON_SET_MASK = 16,
  CAIRN_PYTHON_SET_TABLE = 24,
  CAIRN_PYTHON_TYPE_SIZE = 16,
  CAIRN_PYTHON_TYPE_FLAGS = 152,
  CAIRN_PYTHON_TYPE_DICT_OFFSET = 272,
};

// Only resumer.h needs these.
enum {
  CAIRN_PYTHON_312_THREAD_EXCEPTIONS = 104,  // A list, with an item in each running generator.
  CAIRN_PYTHON_312_GENERATOR_EXCEPTIONS = 40,
  CAIRN_PYTHON_312_EXCEPTIONS_PREVIOUS = 8,
  CAIRN_PYTHON_312_CODE_FRAME_WORDS = 76,
  CAIRN_PYTHON_312_CHUNK_FRAMES = 24,
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
