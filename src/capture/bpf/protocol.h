// What the BPF programs and the recorder say to each other. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include "unwind/fast_format.h"

enum {
  CAIRN_MAX_PROBES = 1024,
  CAIRN_MAX_KERNEL_DEPTH = 127,
  CAIRN_MAX_PAYLOAD_BYTES = 1024,
};

enum cairn_record_type {
  CAIRN_RECORD_NO_STACK,
  CAIRN_RECORD_NO_USER_STACK,
  CAIRN_RECORD_WHOLE,
  CAIRN_RECORD_TOO_DEEP,
  CAIRN_RECORD_OVERLOAD,
  CAIRN_RECORD_CHAIN,
  CAIRN_RECORD_32_BIT_CHAIN,
  // The user words are the registers and then the pc. Its pieces came before it.
  CAIRN_RECORD_HAND_OVER,
  CAIRN_RECORD_LIMITED_HAND_OVER,  // The stack may go on past the pieces.
  CAIRN_RECORD_PIECE,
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
  __u64 period;
  __u64 address;
};

// A page of stack, for the hand-over with the same slot and time.
struct cairn_piece {
  __u8 type;
  __u16 slot;
  __u64 time;
  __u64 address;
  __u8 bytes[CAIRN_FAST_PAGE_BYTES];
};

enum cairn_probe_flag {
  CAIRN_PROBE_USER_STACK = 1,
  CAIRN_PROBE_KERNEL_STACK = 2,
};

// The cookie of an attachment is the index of its probe.
struct cairn_probe {
  __u16 flags;
  __u16 payload_bytes;
};

// When a process that the recorder asked for joins the recording.
enum cairn_start { CAIRN_START_NOW = 1, CAIRN_START_AT_EXEC };

struct cairn_settings {
  __u32 pid_namespace;  // The inode number of the recorder's.
  __u32 recorder_pid;
  __u32 all_processes;
  __u32 max_depth;
  __u32 plain_frame_pointers;
  __u32 slot_count;
  __u32 ring_wake_bytes;
  __u32 hand_over_budget_bytes;
};
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
