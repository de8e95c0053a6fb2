// Two functions with the same code, for a linker to fold. With HALF, it holds just one of them.
#include "common.h"

#define INLINED static inline __attribute__((always_inline))
void pack(void);
void do_pack(void);

#if !defined(HALF) || HALF == 1
INLINED void do_pack_loop(void) {
  for (volatile long turns = 0; turns < 100000; turns = turns + 1) continue;
}
STEP void do_pack(void) { do_pack_loop(); }
#endif

#if !defined(HALF) || HALF == 2
INLINED void pack_loop(void) {
  for (volatile long turns = 0; turns < 100000; turns = turns + 1) continue;
}
STEP void pack(void) { pack_loop(); }

int main(void) {
  FOR_CPU_MS(100) {
    pack();
    do_pack();
  }
}
#endif
