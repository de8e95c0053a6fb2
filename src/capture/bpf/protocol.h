// What the BPF programs and the recorder say to each other. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/sections.h"
#include "unwind/fast/fast_format.h"

enum {
  CAIRN_MAX_PROBES = 1024,
  CAIRN_MAX_KERNEL_DEPTH = 127,
  CAIRN_MAX_PAYLOAD_BYTES = 1024,
  CAIRN_MAX_CGROUP_BYTES = 8 << 10,
  CAIRN_COMMAND_LINE_BYTES = (32 << 10) + 1,  // The last byte shows that it was cut.
  CAIRN_END_OF_CGROUP = '/',
  CAIRN_SLOTS_PER_CPU = 3,
  CAIRN_CODE_COPY_BYTES = 512,
  // The last number stands for all higher ones, and for those of 32-bit processes.
  CAIRN_SYSTEM_CALLS = 1024,
};

enum cairn_record_type {
  CAIRN_RECORD_NO_STACK,
  CAIRN_RECORD_NO_USER_STACK,
  CAIRN_RECORD_ENTERING_KERNEL,
  CAIRN_RECORD_WHOLE,
  CAIRN_RECORD_TOO_DEEP,
  CAIRN_RECORD_OVERLOAD,
  CAIRN_RECORD_CHAIN,
  CAIRN_RECORD_32_BIT_CHAIN,
  CAIRN_RECORD_DETAILS,  // This is no event: a cairn_details follows it.
  CAIRN_RECORD_MOVE,     // Nor is this: mremap has moved or grown the memory at `address`.
  // The user words are the registers, the pc, the bounds of the thread's own stack or two zeros,
  // the frame at which the fast walker stopped, and a cairn_replaced_return for each that a
  // uretprobe has replaced. Its pieces came before it.
  CAIRN_RECORD_HAND_OVER,
  CAIRN_RECORD_LIMITED_HAND_OVER,  // The stack may go on past the pieces.
  CAIRN_RECORD_PIECE,
  CAIRN_RECORD_CODE_PIECE,
};

// It is followed by user_words and kernel_words of 8 bytes, and then by the payload.
struct cairn_record {
  __u8 type;
  __u8 kernel_words;
  __u16 slot;
  __u16 probe;
  __u16 user_words;
  __u64 time;
  __u32 pid;
  __u32 tid;
  __u32 cpu;
  __u32 generation;
  __u64 generation_start;
  __u64 period;
  __u64 address;
  __u32 section_words;  // So many of the last user words are sections, not frames.
  // So many outer frames are left out. They are those of the slot's last walked stack.
  __u32 shared_frames;
};

// A process at its fork or exec. Its cgroups follow: for each hierarchy, the names from the last to
// the first, each with a final zero, then CAIRN_END_OF_CGROUP and the hierarchy's number in a byte.
// The rest of the record is the command line.
struct cairn_details {
  __u32 parent;  // Zero if it is outside the namespace.
  __u16 at_exec;
  __u16 has_same_cgroups;  // As before the exec, or as its parent. None follow then.
  __u64 cgroup_bytes;
};

// A page of stack, for the hand-over with the same slot and time.
struct cairn_piece {
  __u8 type;
  __u16 slot;
  __u64 time;
  __u64 address;
  __u8 bytes[CAIRN_FAST_PAGE_BYTES];
};

// The same for generated code, around an address that the stack holds.
struct cairn_code_piece {
  __u8 type;
  __u16 slot;
  __u32 size;
  __u64 time;
  __u64 address;
  __u8 bytes[CAIRN_CODE_COPY_BYTES];
};

// The frame with this CFA returns to the kernel's trampoline, which goes on to `original`.
struct cairn_replaced_return {
  __u64 cfa;
  __u64 trampoline;
  __u64 original;
};

// What the iterator over tasks writes for each.
struct cairn_task_registers {
  __u64 tid;
  __u64 thread_pointer;
  __u64 registers[CAIRN_FAST_REGISTERS + 1];  // The last is the pc.
};

struct cairn_name_request {
  __u64 address;
  char text[400];  // The stack of a BPF program has no room for more.
};

enum cairn_probe_flag {
  CAIRN_PROBE_USER_STACK = 1,
  CAIRN_PROBE_KERNEL_STACK = 2,
  // Also record it in these tasks, as process 0.
  CAIRN_PROBE_IDLE_TASK = 4,
  CAIRN_PROBE_ANY_TASK = 8,
};

// The cookie of an attachment is the index of its probe.
struct cairn_probe {
  __u8 flags;
  // For a system call, the argument that names a file, counted from 1. It is a descriptor at the
  // entry, and a string at the exit, when its page is sure to be present.
  __u8 path_argument;
  __u16 payload_bytes;
  // Where a tracepoint says how far its last field of variable size reaches; 0 if it has none.
  __u16 extent_offset;
  __u16 stride;  // As in a Probe.
};

// Which probe each of the built-in hooks serves, counted from 1.
struct cairn_hooks {
  __u16 switch_out;
  __u16 switch_in;
  __u16 wake;
  __u16 resume;
  __u16 call_entries[CAIRN_SYSTEM_CALLS];
  __u16 call_exits[CAIRN_SYSTEM_CALLS];
};

// The payloads of system calls have the layout of the raw_syscalls tracepoints. A descriptor's path
// follows an entry, as its names from the last to the first, each with a final zero. A string
// follows an exit.
struct cairn_call_entry {
  __u64 unused;
  __u64 number;
  __u64 arguments[6];
};

struct cairn_call_exit {
  __u64 unused;
  __u64 number;
  __u64 result;
};

// In the order of SwitchState.
enum cairn_switch_state { CAIRN_BLOCKED, CAIRN_PREEMPTED, CAIRN_EXITED };

// A thread that is nearly gone has only its ID in the kernel's own namespace.
struct cairn_switch {
  __u32 kernel_tid;
  __u32 state;
};

// It follows the cairn_switch of a thread that blocks in a call that can wait for a lock. For a
// file lock, the path follows, as it does a cairn_call_entry.
struct cairn_blocked_call {
  __u64 number;
  __u64 arguments[3];
  __u32 words[5];  // From the futex on; or zeros.
};

// What the CPU was doing when an event fired.
enum cairn_context { CAIRN_IN_UNKNOWN, CAIRN_IN_TASK, CAIRN_IN_SOFTIRQ, CAIRN_IN_HARDIRQ };

// The record itself is the waker's. Its IDs are 0 if it is outside the namespace.
struct cairn_wake {
  __u32 pid;
  __u32 tid;
  __u32 context;
  char waker_name[16];
};

// The programs to which one that walks may pass an event: those of its name in finishers.bpf.c, and
// itself as built with CAIRN_WALKS_JAVA. It passes to the finisher that was loaded first, and that
// passes on to the one of the process's language.
enum cairn_counterpart {
  CAIRN_FINISHER,
  CAIRN_JAVA_WALKER,
  CAIRN_FIRST_LANGUAGE,
  CAIRN_COUNTERPARTS = 8
};

// When a process that the recorder asked for joins the recording.
enum cairn_start { CAIRN_START_NOW = 1, CAIRN_START_AT_EXEC };

struct cairn_preempt_count {
  __s64 from_run_queue;  // Among the variables of one CPU. Zero if it is not one of them.
  __u32 hardirq_mask;    // It includes NMIs.
};

struct cairn_settings {
  __u32 pid_namespace;  // The inode number of the recorder's.
  __u32 recorder_pid;
  __u32 all_processes;
  __u32 running_processes;  // Some join without an exec or a fork.
  __u32 max_depth;
  __u32 plain_frame_pointers;
  __u32 command_lines;
  __u32 cgroups;
  __u32 cpu_limit;
  __u32 table_entries;
  __u32 ring_wake_bytes;
  __u32 hand_over_budget_bytes;
  __u32 resumes_in_second;  // How many samples of blocks each CPU aims at.
  struct cairn_preempt_count preempt_count;
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
