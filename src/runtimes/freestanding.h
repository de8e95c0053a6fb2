// What lets one reader of a runtime build into BPF, into the heap shim and into the recorder. A
// host that cannot run plain C defines these macros itself. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,readability-identifier-naming)
#include <linux/types.h>

#define CAIRN_READER_INLINE static inline __attribute__((always_inline))

#ifndef CAIRN_READER_FUNCTION
// In BPF, such a function is verified only once. So it must allow for a null pointer, and can
// return only a number. On Linux 6.1, calls may nest only eight deep, and a loop's step is one.
#define CAIRN_READER_FUNCTION static inline
// Calls step(round, &state) until that returns nonzero, but at most `count` times.
#define CAIRN_READER_LOOP(count, step, state) \
  for (__u32 round = 0; round != (count) && (step)(round, &(state)) == 0;) ++round
#define CAIRN_READER_BOUNDED(value, most) ((value) < (most) ? (value) : (most))
// Zero if it cannot be read. Only the readers of second stacks need it.
__u64 cairn_reader_word(__u64 address);
#endif

// Where to go on after a word that could not be read.
CAIRN_READER_INLINE __u64 cairn_reader_next_page(__u64 address) { return (address | 4095) + 1; }
// NOLINTEND(modernize-*,readability-identifier-naming)
