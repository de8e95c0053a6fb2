// The tables that the recorder writes and the fast walker reads. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include <linux/types.h>

#if defined(__aarch64__) || defined(__TARGET_ARCH_aarch64)
#include "unwind/aarch64/fast_registers.h"
#else
#include "unwind/x86_64/fast_registers.h"
#endif

enum {
  CAIRN_FAST_SPACES = 1 << 13,
  CAIRN_FAST_MAPPINGS = 1 << 16,
  CAIRN_FAST_RULES = 1 << 15,
  CAIRN_FAST_ENTRIES = 1 << 21,
  CAIRN_FAST_PAGE_BITS = 12,
  CAIRN_FAST_PAGE_BYTES = 1 << CAIRN_FAST_PAGE_BITS,
  // A null return address ends a stack only this near to the end of a page.
  CAIRN_FAST_MOST_ABOVE_ROOT = 64,
  CAIRN_FAST_ROW_COUNT_BITS = 11,
  CAIRN_FAST_GENERATED_RANGES = 4,
};

// A plain step, as most are, counts from sp and has no flags.
enum cairn_fast_kind {
  CAIRN_FAST_HAND_OVER,
  CAIRN_FAST_STEP,
  CAIRN_FAST_PLAIN_STEP,
  CAIRN_FAST_ROOT,
  // For the byte before a fiber's start, which is where a return to that start is looked up.
  CAIRN_FAST_BEFORE_FIBER,
  CAIRN_FAST_ROOT_UNDER_NULL  // A step, unless the return address is null.
};

enum cairn_fast_flag {
  CAIRN_FAST_LOAD_CFA = 1,  // cfa = *(base + cfa_offset) + cfa_addend
  CAIRN_FAST_SIGNAL = 2,
  CAIRN_FAST_RETURN_IN_REGISTER = 4,  // return_slot is a register's number
  // These slots count from `base` instead of from the CFA.
  CAIRN_FAST_RETURN_FROM_BASE = 8,
  CAIRN_FAST_FP_FROM_BASE = 16,
  CAIRN_FAST_SECOND_FROM_BASE = 32,
  // With LOAD_CFA: cfa = *(*(base + cfa_offset) + second_slot) + cfa_addend. The second register
  // then has no slot.
  CAIRN_FAST_LOAD_TWICE = 64,
  CAIRN_FAST_GUESS = 128,  // Only in an excerpt: the code gave no rule, and this follows fp.
};

// cfa = base + cfa_offset;  pc = *(cfa + return_slot);  fp = *(cfa + fp_slot);  sp = cfa
struct cairn_fast_rule {
  __s32 cfa_offset;
  __u32 changed;  // The registers that the caller does not have as they are now.
  __s16 cfa_addend;
  __s16 return_slot;
  __s16 fp_slot;  // CAIRN_FAST_NO_SLOT if the register is not saved.
  __s16 second_slot;
  __u8 kind;
  __u8 base;
  __u8 flags;
  __u8 frame_bits;  // The top byte of the frames that it leaves.
};

#define CAIRN_FAST_NO_SLOT 0x7fff

// The mappings of one generation of one address space, at spaces[generation % CAIRN_FAST_SPACES].
struct cairn_fast_space {
  __u32 generation;
  __u32 serial;  // Changes whenever anything that a walk could have cached does. Zero: unused.
  __u32 first_mapping;
  __u32 mapping_count;
};

// What a hand-over needs to know of a space. It has the same index.
struct cairn_fast_notes {
  // A generation whose processes have changed their mappings since, and must take a new one.
  __u64 retired;
  // All generated code lies in these.
  struct {
    __u64 start, bytes;
  } generated[CAIRN_FAST_GENERATED_RANGES];
  // A bit for each of those in which all code is V8's, but for the space's own mappings.
  __u64 of_v8;
};

struct cairn_fast_mapping {
  __u64 start;
  __u32 page_count;
  __u32 first_page;
};

struct cairn_fast_tables {
  struct cairn_fast_space spaces[CAIRN_FAST_SPACES];
  struct cairn_fast_notes notes[CAIRN_FAST_SPACES];
  struct cairn_fast_mapping mappings[CAIRN_FAST_MAPPINGS];
  struct cairn_fast_rule rules[CAIRN_FAST_RULES];
  // Runs of pages, and runs of rows. A smaller job's tables may end after any power of two of them.
  // A page is: its first row << CAIRN_FAST_ROW_COUNT_BITS | its number of rows.
  // A row is: its rule << CAIRN_FAST_PAGE_BITS | the offset in the page from which that holds.
  __u32 entries[CAIRN_FAST_ENTRIES];
};

// A walked frame is its pc, with these in the top byte.
#define CAIRN_FRAME_EXACT (1ULL << 63)
// What the frame's rule says of it, which spares the recorder a look at the unwind info.
#define CAIRN_FRAME_HAS_FACTS (1ULL << 62)
#define CAIRN_FRAME_IS_ROOT (1ULL << 61)
#define CAIRN_FRAME_IS_SIGNAL (1ULL << 60)
#define CAIRN_FRAME_HAS_RECORD (1ULL << 59)
#define CAIRN_FRAME_FACTS (0xfULL << 59)
#define CAIRN_FRAME_SOURCE_SHIFT 56
#define CAIRN_FRAME_PC_MASK ((1ULL << CAIRN_FRAME_SOURCE_SHIFT) - 1)
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
