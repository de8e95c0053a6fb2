// Finds the two stacks of a thread of Go's runtime: its goroutine's, and its own.
#pragma once

#include "capture/bpf/slot.h"
#include "unwind/go/go_layout.h"

// Zero unless `g` is one, which its thread's g0 confirms by pointing back.
static __noinline __u64 go_thread_of(__u64 g) {
  const __u64 m = g ? user_word(g + CAIRN_GO_G_M) : 0;
  const __u64 g0 = m ? user_word(m + CAIRN_GO_M_G0) : 0;
  return g0 && g0 != m && user_word(g0 + CAIRN_GO_G_M) == m ? m : 0;
}

// Leaves `go.m` zero for any other thread, and `go.g` zero if it runs no goroutine.
VERIFIED_ONCE int find_go_thread(struct slot* slot, __u64 tls) {
  if (!slot) return 0;
  struct go_thread* go = &slot->go;
  go->g = go->low = go->high = 0;
  go->m = go_thread_of(user_word(tls - sizeof(__u64)));
  if (!go->m) go->m = go_thread_of(go_register(&slot->registers));
  if (!go->m) return 0;
  go->g0 = user_word(go->m + CAIRN_GO_M_G0);
  __u64 g = user_word(go->m + CAIRN_GO_M_CURRENT_G);
  if (user_word(g + CAIRN_GO_G_M) != go->m) g = user_word(go->m + CAIRN_GO_M_CURRENT_G - 8);
  if (user_word(g + CAIRN_GO_G_M) != go->m) return 0;
  go->g = g;
  go->low = user_word(g + CAIRN_GO_G_STACK_LOW);
  go->high = user_word(g + CAIRN_GO_G_STACK_HIGH);
  return 0;
}

static __always_inline int is_on_goroutine(const struct go_thread* go, __u64 sp) {
  return sp - go->low < go->high - go->low;
}

// A thread that the C library did not start has its thread pointer inside its `m`.
static __always_inline int is_pure_go(const struct go_thread* go, __u64 tls) {
  return go->m && tls - go->m < CAIRN_GO_M_CURRENT_G;
}

// Zero if the runtime does not know the top of this stack.
static __always_inline __u64 go_stack_top(const struct go_thread* go, __u64 tls, __u64 sp) {
  if (is_on_goroutine(go, sp)) return go->high;
  if (!is_pure_go(go, tls)) return 0;
  const __u64 low = user_word(go->g0 + CAIRN_GO_G_STACK_LOW);
  const __u64 high = user_word(go->g0 + CAIRN_GO_G_STACK_HIGH);
  return sp - low < high - low ? high : 0;
}

// A call into the vDSO saves no stack pointer, so an earlier one may be found, or none.
static __always_inline __u64 suspended_goroutine_sp(const struct go_thread* go) {
  enum { SLACK_BYTES = 32 << 10 };
  const __u64 saved = user_word(go->g + CAIRN_GO_G_SAVED_SP);
  return is_on_goroutine(go, saved - SLACK_BYTES) ? saved - SLACK_BYTES : go->low + RED_ZONE_BYTES;
}
