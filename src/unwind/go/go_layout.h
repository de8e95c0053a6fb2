// Where Go's runtime keeps the stacks of a thread. This is freestanding C.
#pragma once

// NOLINTBEGIN(performance-enum-size,readability-identifier-naming)
// A `g` is a goroutine, or stands for a thread's own stack (g0). An `m` is a thread.
enum {
  CAIRN_GO_G_STACK_LOW = 0,
  CAIRN_GO_G_STACK_HIGH = 8,
  CAIRN_GO_G_M = 48,
  CAIRN_GO_G_SAVED_SP = 56,
  CAIRN_GO_G_SAVED_PC = 64,
  CAIRN_GO_M_G0 = 0,
  // Up to Go 1.24. Later versions have it a few words before.
  CAIRN_GO_M_CURRENT_G = 192,
};
// NOLINTEND(performance-enum-size,readability-identifier-naming)
