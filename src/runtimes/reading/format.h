// What the readers of interpreters' frames are told, and what they write. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/python/offsets.h"

// In a process that has several, the first of them is read.
enum cairn_language { CAIRN_PYTHON, CAIRN_V8, CAIRN_RUBY, CAIRN_PHP, CAIRN_PERL, CAIRN_LANGUAGES };

// These four hold what differs between versions. An offset of zero stands for a missing field.
struct cairn_v8_layout {
  __u16 function_shared, shared_script, shared_name, shared_number, bytecodes;
  __u16 shared_type, script_type, debug_info_type;
};

struct cairn_ruby_layout {
  __u16 version;  // As in 304 for 3.4.
  __u16 frame_bytes, thread_context, body_lines, class_path, class_attached, singleton_flag;
};

struct cairn_php_layout {
  __u16 current_frame, function_file;
};

struct cairn_perl_layout {
  // Without threads, the running operation and statement lie so far from the stack's variable.
  __s32 operation, statement;
  __u16 has_threads;
  // The numbers of operations.
  __u16 nextstate, scope, leaves[5];
};

struct cairn_interpreter {
  // The address of Python's _PyRuntime, Ruby's table of symbols, PHP's executor_globals, or Perl's
  // PL_curstackinfo if it has no threads.
  __u64 runtime;
  __u32 serial;  // Tells it from the other programs that have run under the same ID.
  __u32 language;
  union {
    struct {
      struct cairn_python_task_layout task;
      struct cairn_python_layout layout;
    } python;
    struct cairn_v8_layout v8;
    struct cairn_ruby_layout ruby;
    struct cairn_php_layout php;
    struct cairn_perl_layout perl;
  };
};

// A section is a list of entries, from the innermost frame outwards. An entry is two words:
//   type | detail << 8 | index << 16 | number << 32,  and a value.
enum cairn_entry_type {
  CAIRN_ENTRY_PROCESS = 1,  // The number is its serial, and the detail its language.
  CAIRN_ENTRY_GIL_WAIT,     // The value is the holder's thread state, or zero.
  CAIRN_ENTRY_THREAD,       // The value is a thread state, whose frames follow.
  CAIRN_ENTRY_THREAD_NAME,  // A text follows.
  // The value is a function's identity. Texts follow: for Python, its name, file and table of
  // lines, whose first is the number; for the others, the parts of its name, and its file. The
  // reader relies on it until it sends another with this index.
  CAIRN_ENTRY_CODE,
  // So many bytes follow, padded to 32. The detail is the size of a character, or zero for UTF-8.
  // It may have CAIRN_READING_TEXT_IS_CUT.
  CAIRN_ENTRY_TEXT,
  // The value is its function's identity. The number is its line, or for Python an offset.
  CAIRN_ENTRY_FRAME,
  CAIRN_ENTRY_ANCHOR,  // The frames since the last are run by the native frame at this address.
  CAIRN_ENTRY_CUT,     // Frames are missing. With a detail, those since the last anchor are false.
  // The last frame is a task's coroutine. The value is the task's number; if it is zero, its name
  // follows as a text.
  CAIRN_ENTRY_TASK,
  CAIRN_ENTRY_AWAITER,  // The same for a task that awaits the last. With a detail, one of several.
  CAIRN_ENTRY_RUN,      // The frames since the last are those of one run of the interpreter's loop.
  CAIRN_ENTRY_OTHER_STACK,  // Further runs have their native frames on another stack.
  // The value is the frame pointer of a frame of V8's, and the number its offset in bytecode.
  // A cairn_v8_function follows. Without a frame pointer, it may be the innermost frame's.
  CAIRN_ENTRY_V8_FRAME,
  CAIRN_ENTRY_UNFILLED,  // The next frame is false if the thread is in generated code.
  CAIRN_ENTRY_HOME,      // The value points into the native stack of the fiber whose frames follow.
};

// The collector may move a function before the recorder reads it. Its key shows if it has.
struct cairn_v8_function {
  __u64 shared;  // Its SharedFunctionInfo. Zero if that could not be read.
  __u64 key;
  __u64 pc;  // Most likely inside its frame's instruction. The code there is read before the walk
             // has ended.
};

// Each isolate numbers its scripts anew, so the length of the source goes in too.
static inline __u64 cairn_v8_script_key_of(__u64 number, __u64 length) {
  return (number | length) * 0x9e3779b97f4a7c15ULL;
}

// A builtin has no script, but its name stays where it is.
static inline __u64 cairn_v8_function_key_of(__u64 script_key, __u64 number, __u64 name) {
  return script_key ? script_key + number : name;
}

enum {
  CAIRN_V8_NO_OFFSET = 0x7fffffff,
  CAIRN_READING_TEXT_IS_CUT = 8,
  CAIRN_READING_TEXT_GROUP_WORDS = 4,
  CAIRN_READING_MOST_WORDS = 12 << 10,
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
