// Spends CPU time in a fiber that makecontext made, on a stack from the heap.
#include <stdlib.h>
#include <ucontext.h>

#include "common.h"

static ucontext_t home, fiber;

STEP void burn(void) { BURN_MS(1); }

STEP void in_fiber(void) {
  for (int round = 0; round < 150; round++) {
    burn();
    swapcontext(&fiber, &home);
  }
  exit(0);
}

int main(void) {
  enum { STACK_BYTES = 64 << 10 };
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
  makecontext(&fiber, in_fiber, 0);
  for (;;) swapcontext(&home, &fiber);
}
