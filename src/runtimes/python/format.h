// What the reader of CPython's frames is told, and what it writes. This is freestanding C.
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
  __u16 code_version;  // From 3.12.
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

struct cairn_python_process {
  __u64 runtime;  // The address of _PyRuntime.
  __u32 serial;   // Tells it from the other programs that have run under the same ID.
  struct cairn_python_task_layout task;
  struct cairn_python_layout layout;
};

// A section is a list of entries, from the innermost frame outwards. An entry is two words:
//   type | detail << 8 | index << 16 | number << 32,  and a value.
enum cairn_python_entry_type {
  CAIRN_PYTHON_PROCESS = 1,  // The number is its serial.
  CAIRN_PYTHON_GIL_WAIT,     // The value is the holder's thread state, or zero.
  CAIRN_PYTHON_THREAD,       // The value is a thread state, whose frames follow.
  CAIRN_PYTHON_THREAD_NAME,  // A text follows.
  // The value is a code object's identity, and the number its first line. Texts follow with its
  // name, file and table of lines. The reader relies on it until it sends another with this index.
  CAIRN_PYTHON_CODE,
  // So many bytes follow, padded to 32. The detail is the size of a character, and may have
  // CAIRN_PYTHON_TEXT_IS_CUT.
  CAIRN_PYTHON_TEXT,
  CAIRN_PYTHON_FRAME,   // The value is its code's identity, and the number an offset in that.
  CAIRN_PYTHON_ANCHOR,  // The frames since the last are run by the native frame at this address.
  CAIRN_PYTHON_CUT,     // Frames are missing. With a detail, those since the last anchor are false.
  // The last frame is a task's coroutine. The value is the task's number; if it is zero, its name
  // follows as a text.
  CAIRN_PYTHON_TASK,
  CAIRN_PYTHON_AWAITER,  // The same for a task that awaits the last. With a detail, one of several.
};

enum {
  CAIRN_PYTHON_TEXT_IS_CUT = 8,
  CAIRN_PYTHON_TEXT_GROUP_WORDS = 4,
  CAIRN_PYTHON_MOST_WORDS = 12 << 10,
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
