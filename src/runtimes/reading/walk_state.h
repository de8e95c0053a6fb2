// What one reading of a thread's frames works on. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/format.h"

enum {
  CAIRN_READING_NAME_BYTES = 1 << 10,
  CAIRN_READING_FILE_BYTES = 4 << 10,
  CAIRN_READING_LINES_BYTES = 48 << 10,
  // A description is written before it is known whether it is needed, or fits.
  CAIRN_READING_LAST_START = CAIRN_READING_MOST_WORDS + CAIRN_READING_FILE_BYTES / 4,
  CAIRN_READING_BUFFER_WORDS = CAIRN_READING_LAST_START + CAIRN_READING_LINES_BYTES / 8 + 16,
  CAIRN_READING_DESCRIBED = 8 << 10,
  CAIRN_READING_IDENTITIES = 2 << 10,
  CAIRN_READING_MOST_STEPS = 32 << 10,
  CAIRN_PERL_TREE_DEPTH = 64,
  CAIRN_PYTHON_TASK_TABLES = 16,
  CAIRN_READING_WINDOW_WORDS = 64,
};

struct cairn_reading_identity {
  __u64 key;
  __u64 identity;
  __u64 line;
};

// asyncio's dictionary of running tasks, as it was found when so many modules had been imported.
struct cairn_python_task_table {
  __u64 key;
  __u64 modules;
  __u64 dict;
};

struct cairn_python_state {
  __u64 interpreter, next_interpreter, interpreter_id;
  __u64 next_thread;
  __u64 loop, outer_loop;
  __u64 last_frame;   // It belongs to the loop further out.
  __u64 lacks_entry;  // From 3.12, the frames of a loop end in one that stands for its entry.
  __u64 popped_start, popped_bytes;
  __u64 outermost_frame, outermost_code;
  __u64 lacks_resumer;  // The outermost frame so far is a generator's.
  __u64 coroutine;
  __u64 text_type;
  __u64 hashed_file, file_hash;  // The last file name of this reading, or zero.
  __u64 lacks_file;              // Whether the last description left that name out.
  // For going through a dictionary or a set.
  __u64 entries, entry_bytes, entry_count, values;
  __u64 wanted, wanted_length;
  __u64 task, end, has_several;
  struct cairn_python_task_table task_tables[CAIRN_PYTHON_TASK_TABLES];
};

struct cairn_v8_state {
  __u64 pc;                  // Of the frame in hand.
  __u64 outer, returns_to;   // From the last frame record that the search has met.
  __u64 shared_map;          // That of every SharedFunctionInfo, once one has been met.
  __u64 script, script_key;  // The last of this reading.
};

struct cairn_ruby_state {
  __u64 end;           // Of the frames.
  __u64 rescued_line;  // For the next frame; zero unless the last was that of a `rescue`.
  __u64 path, attached;
};

struct cairn_php_state {
  __u64 popped_start, popped_bytes;
  __u64 outer_generator;  // Of a chain of `yield from`.
};

struct cairn_perl_state {
  __u64 stack, contexts;
  __s64 index, last_call;  // Of contexts.
  __u64 statement, operation, is_innermost;
  // For the search of a tree of operations.
  __u64 sought, seeks_next, depth;
  __u64 statements[CAIRN_PERL_TREE_DEPTH];
};

// It starts as zeros, and is used by one reading at a time. The sections that it writes must be
// decoded in their order, since each describes only the code that earlier ones have not.
struct cairn_reading {
  // The host sets these before each reading.
  struct cairn_interpreter process;
  __u64 thread_pointer;
  struct {
    __u64 pc, rdi, r12, r13, r15;
  } registers;  // Zeros if they are not known.
  // V8's frames are found by the native ones. If there are none, all this stack is searched.
  __u64 native_frames, stack_start, stack_end;
  __u64 futex;  // The one that the thread waits for, or zero.
  __u64 hint;   // A thread state that may be the thread's, or zero.
  __u32 is_hint_live;
  __u32 is_first_thread;
  __u32 wants_name;
  __u32 pid;
  __u32 room;    // In words.
  __u64 losses;  // The host counts here each section that it could not deliver.
  // Zero, or a number that the host changes before any code object dies that has been described.
  __u64 code_life;

  // The results.
  __u64 used;
  __u64 found_thread;  // The last thread state that had frames.
  // Where the first frame keeps its position, and what that counts from. Zero if it was not shown.
  __u64 top_position;
  __u64 top_base;
  __u64 has_news;  // The recorder must soon read a function that was not met before.

  __u32 has_failed;  // A read has, since this was last cleared.
  __u32 phase;
  __u64 walks;
  __u64 thread, frame;
  __u64 visited, marked_frame;
  __u64 described_words;
  __u64 describing;  // The code object whose contents are being read, or zero.
  __u64 hash, hashed;
  __u64 cursor, found;
  // Where a thread-local variable was found, in the program with this serial.
  __u64 local_serial, local_block, local_offset;
  struct cairn_python_state python;
  struct cairn_v8_state v8;
  struct cairn_ruby_state ruby;
  struct cairn_php_state php;
  struct cairn_perl_state perl;

  // For a host to which one read costs as much as several.
  __u64 window_start, window_words;
  __u64 window[CAIRN_READING_WINDOW_WORDS];

  struct cairn_reading_identity identities[CAIRN_READING_IDENTITIES];
  __u64 described[CAIRN_READING_DESCRIBED];
  __u64 words[CAIRN_READING_BUFFER_WORDS];
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
