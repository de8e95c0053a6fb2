// Finds the two stacks of a thread of Go's runtime: its goroutine's, and its own. This is
// freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,readability-identifier-naming)
#include "runtimes/freestanding.h"
#include "runtimes/states.h"
#include "unwind/go/go_layout.h"

// Zero unless `g` is one, which its thread's g0 confirms by pointing back.
static __attribute__((noinline)) __u64 cairn_go_thread_of(__u64 g) {
  const __u64 m = g ? cairn_reader_word(g + CAIRN_GO_G_M) : 0;
  const __u64 g0 = m ? cairn_reader_word(m + CAIRN_GO_M_G0) : 0;
  return g0 && g0 != m && cairn_reader_word(g0 + CAIRN_GO_G_M) == m ? m : 0;
}

// Leaves `m` zero for any other thread, and `g` zero if it runs no goroutine.
CAIRN_READER_FUNCTION int cairn_go_find_thread(struct cairn_go_thread* go, __u64 tls,
                                               __u64 g_register) {
  if (!go) return 0;
  go->g = go->low = go->high = 0;
  go->m = cairn_go_thread_of(cairn_reader_word(tls - sizeof(__u64)));
  if (!go->m) go->m = cairn_go_thread_of(g_register);
  if (!go->m) return 0;
  go->g0 = cairn_reader_word(go->m + CAIRN_GO_M_G0);
  __u64 g = cairn_reader_word(go->m + CAIRN_GO_M_CURRENT_G);
  if (cairn_reader_word(g + CAIRN_GO_G_M) != go->m)
    g = cairn_reader_word(go->m + CAIRN_GO_M_CURRENT_G - 8);
  if (cairn_reader_word(g + CAIRN_GO_G_M) != go->m) return 0;
  go->g = g;
  go->low = cairn_reader_word(g + CAIRN_GO_G_STACK_LOW);
  go->high = cairn_reader_word(g + CAIRN_GO_G_STACK_HIGH);
  return 0;
}

CAIRN_READER_INLINE int cairn_go_is_on_goroutine(const struct cairn_go_thread* go, __u64 sp) {
  return sp - go->low < go->high - go->low;
}

// A thread that the C library did not start has its thread pointer inside its `m`.
CAIRN_READER_INLINE int cairn_go_is_pure(const struct cairn_go_thread* go, __u64 tls) {
  return go->m && tls - go->m < CAIRN_GO_M_CURRENT_G;
}

// Zero if the runtime does not know the top of this stack.
CAIRN_READER_INLINE __u64 cairn_go_stack_top(const struct cairn_go_thread* go, __u64 tls,
                                             __u64 sp) {
  if (cairn_go_is_on_goroutine(go, sp)) return go->high;
  if (!cairn_go_is_pure(go, tls)) return 0;
  const __u64 low = cairn_reader_word(go->g0 + CAIRN_GO_G_STACK_LOW);
  const __u64 high = cairn_reader_word(go->g0 + CAIRN_GO_G_STACK_HIGH);
  return sp - low < high - low ? high : 0;
}

// A call into the vDSO saves no stack pointer, so an earlier one may be found, or none.
CAIRN_READER_INLINE __u64 cairn_go_suspended_sp(const struct cairn_go_thread* go,
                                                __u64 red_zone_bytes) {
  enum { SLACK_BYTES = 32 << 10 };
  const __u64 saved = cairn_reader_word(go->g + CAIRN_GO_G_SAVED_SP);
  return cairn_go_is_on_goroutine(go, saved - SLACK_BYTES) ? saved - SLACK_BYTES
                                                           : go->low + red_zone_bytes;
}
// NOLINTEND(modernize-*,readability-identifier-naming)
