// Wine gives a thread two stacks. Windows code runs on one, and calls into Unix switch to the
// other. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/freestanding.h"
#include "runtimes/states.h"

// The host defines this, for words of a stack. It returns zero on success.
CAIRN_READER_INLINE int cairn_wine_read(struct cairn_wine_thread* wine, __u64 address, __u64* word);

// Takes the bounds from the thread's environment block; they are empty if it has none.
CAIRN_READER_INLINE void cairn_wine_find_thread(struct cairn_wine_thread* wine, __u64 teb) {
  enum { STACK_BASE = 8, STACK_LIMIT = 16, SELF = 48 };
  wine->low = wine->top = 0;
  if (!teb || cairn_reader_word(teb + SELF) != teb) return;
  wine->low = cairn_reader_word(teb + STACK_LIMIT);
  wine->top = cairn_reader_word(teb + STACK_BASE);
}

CAIRN_READER_INLINE int cairn_wine_is_on_windows_stack(const struct cairn_wine_thread* wine,
                                                       __u64 address) {
  return address >= wine->low && address < wine->top;
}

// Zero if the address is on neither stack.
CAIRN_READER_INLINE __u64 cairn_wine_stack_top(const struct cairn_wine_thread* wine,
                                               __u64 address) {
  // Unless it is set otherwise, the Unix stack is this large and lies just above the other.
  enum { UNIX_STACK_BYTES = 1 << 20 };
  if (cairn_wine_is_on_windows_stack(wine, address)) return wine->top;
  return wine->top && address - wine->top < UNIX_STACK_BYTES ? wine->top + UNIX_STACK_BYTES : 0;
}

static long cairn_wine_look_for_sp(__u32 round, struct cairn_wine_thread** state) {
  struct cairn_wine_thread* wine = *state;
  __u64 word = 0;
  if (cairn_wine_read(wine, wine->cursor, &word)) {
    wine->cursor = cairn_reader_next_page(wine->cursor);
    return 0;
  }
  wine->cursor += sizeof word;
  // A return address lies just below the real one. Stale pointers lead far down, into zeros.
  if (word > wine->low && word < wine->found && cairn_reader_word(word - sizeof word))
    wine->found = word;
  return 0;
}

// Where Wine saves the Windows stack pointer differs between its versions, but it is on the Unix
// stack. So the lowest pointer from there into the Windows stack is at or below it.
CAIRN_READER_INLINE __u64 cairn_wine_windows_sp(struct cairn_wine_thread* wine, __u64 sp,
                                                __u64 unix_bytes) {
  enum { MOST_BYTES = 128 << 10 };
  wine->cursor = sp & ~7ULL;
  wine->found = wine->top;
  const __u32 words = (unix_bytes < MOST_BYTES ? unix_bytes : MOST_BYTES) / sizeof(__u64);
  CAIRN_READER_LOOP(words, cairn_wine_look_for_sp, wine);
  return wine->found < wine->top ? wine->found : 0;
}
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming)
