// Searches the frames of a live stack for labels. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/freestanding.h"
#include "runtimes/states.h"

// As in include/cairn/label.h, which needs a C library.
#define CAIRN_LABEL_SEARCH_MAGIC 0xca1a7abe15f00d01ULL
enum { CAIRN_LABEL_SEARCH_ALIGNMENT = 16 };

// The host defines these. The last two return zero on success.
CAIRN_READER_INLINE __u64 cairn_label_frame_start(struct cairn_label_search* search, __u64 depth);
CAIRN_READER_INLINE int cairn_label_read(struct cairn_label_search* search, __u64 address,
                                         __u64* word);
CAIRN_READER_INLINE int cairn_label_keep(struct cairn_label_search* search, __u64 address);

CAIRN_READER_INLINE void cairn_label_enter_frame(struct cairn_label_search* search, __u64 depth) {
  enum { MOST_FRAME_BYTES = 8 << 20 };
  const __u64 start = cairn_label_frame_start(search, depth);
  const __u64 end =
      depth + 1 < search->frames ? cairn_label_frame_start(search, depth + 1) : search->top;
  search->depth = depth;
  search->cursor =
      (start + CAIRN_LABEL_SEARCH_ALIGNMENT - 1) & -(__u64)CAIRN_LABEL_SEARCH_ALIGNMENT;
  // Between two stacks there is nothing to search.
  search->end = end - start > MOST_FRAME_BYTES ? 0 : end;
}

static long cairn_label_step(__u32 round, struct cairn_label_search** state) {
  struct cairn_label_search* search = *state;
  const __u64 address = search->cursor;
  if (address >= search->end) {
    cairn_label_enter_frame(search, search->depth + 1);
    return search->depth >= search->frames;
  }
  __u64 word = 0;
  if (cairn_label_read(search, address, &word)) {
    search->cursor = cairn_reader_next_page(address);
    return 0;
  }
  search->cursor += CAIRN_LABEL_SEARCH_ALIGNMENT;
  return word == (CAIRN_LABEL_SEARCH_MAGIC ^ address) && cairn_label_keep(search, address);
}

CAIRN_READER_INLINE void cairn_label_search_stack(struct cairn_label_search* search) {
  enum { MOST_BYTES = 1 << 20 };
  cairn_label_enter_frame(search, 0);
  CAIRN_READER_LOOP(MOST_BYTES / CAIRN_LABEL_SEARCH_ALIGNMENT, cairn_label_step, search);
}
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
