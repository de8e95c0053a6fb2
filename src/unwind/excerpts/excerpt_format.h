// The tables with which the fast walker steps through generated code. This is freestanding C.
//
// Generated code changes without notice, so its rules cannot be published as those of a file are.
// An *excerpt* is a stretch of it that the recorder has read, with the rules that follow from those
// bytes alone. The walker uses one only if the process has the same bytes at the moment of the
// walk.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "unwind/fast/fast_format.h"

enum {
  CAIRN_EXCERPTS = 1 << 15,
  CAIRN_EXCERPT_PAGES = 1 << 16,
  CAIRN_EXCERPT_ROWS = 1 << 17,
  CAIRN_EXCERPT_RULES = 1 << 12,
  CAIRN_EXCERPT_MOST_BYTES = 64 << 10,
  CAIRN_EXCERPT_GROUP_WORDS = 8,
  CAIRN_EXCERPT_GROUPS_IN_READ = 16,
  CAIRN_EXCERPTS_REMEMBERED = 64,
};

struct cairn_excerpt {
  __u64 start;
  __u64 checksum;
  // Earlier events do not use it, so that the recorder can tell which one each event did use.
  __u64 valid_from;
  __u64 bytes;
};

union cairn_excerpt_row {
  __u64 page_key;  // This comes before the rows of each page.
  struct {
    __u16 offset;  // In the page. The row holds from here on.
    __u16 rule;    // Zero hands over.
    __u32 excerpt;
  };
};

struct cairn_excerpt_tables {
  // It changes before any entry is used for something else. A look-up counts only if it did not.
  __u32 epoch;
  // As in cairn_fast_tables. A page is at the index of its key, or at the one beside that.
  __u32 pages[CAIRN_EXCERPT_PAGES];
  union cairn_excerpt_row rows[CAIRN_EXCERPT_ROWS];
  struct cairn_excerpt excerpts[CAIRN_EXCERPTS];
  struct cairn_fast_rule rules[CAIRN_EXCERPT_RULES];
};

static inline __u64 cairn_excerpt_page_key(__u32 process, __u64 address) {
  return address >> CAIRN_FAST_PAGE_BITS ^ (__u64)process << 41;
}

static inline __u32 cairn_excerpt_page_index(__u64 key) {
  return key * 0x9e3779b97f4a7c15ULL >> 40 & (CAIRN_EXCERPT_PAGES - 1);
}

// A checksum starts as the excerpt's address, and takes in its bytes in groups. Zeros fill the last
// group. Each step can be undone, so a change to any one word is sure to change the result.
static inline __u64 cairn_excerpt_add_group(__u64 checksum, const __u64* words) {
  for (int i = 0; i < CAIRN_EXCERPT_GROUP_WORDS; i++) {
    checksum = (checksum ^ words[i]) * 0x9e3779b97f4a7c15ULL;
    checksum ^= checksum >> 32;
  }
  return checksum;
}

// What a walk's look-ups work on.
struct cairn_excerpt_walk {
  // The host sets these before each walk.
  __u64 time;
  __u32 process;

  __u32 epoch;
  __u64 checksum;
  // The caller of the last frame that had a frame pointer.
  __u64 extended_pc;
  __u64 extended_depth;
  struct cairn_excerpt excerpt;
  struct cairn_fast_rule rule;
  // The checksums that this walk has found true, each mixed with its time.
  __u64 confirmed[CAIRN_EXCERPTS_REMEMBERED];
  __u64 code[CAIRN_EXCERPT_GROUPS_IN_READ * CAIRN_EXCERPT_GROUP_WORDS];
};
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
