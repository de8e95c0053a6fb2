// What the reader of CPython's frames is told, and what it writes. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/python/offsets.h"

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
