// Two functions with the same code, for a linker to fold. With HALF, it holds just one of them.
#include "common.h"

#define INLINED static inline __attribute__((always_inline))
void pack(void);
void unpack(void);

#if !defined(HALF) || HALF == 1
INLINED void unpack_loop(void) {
  for (volatile long turns = 0; turns < 100000; turns = turns + 1) continue;
}
STEP void unpack(void) { unpack_loop(); }
#endif

#if !defined(HALF) || HALF == 2
INLINED void pack_loop(void) {
  for (volatile long turns = 0; turns < 100000; turns = turns + 1) continue;
}
STEP void pack(void) { pack_loop(); }

int main(void) {
  FOR_CPU_MS(100) {
    pack();
    unpack();
  }
}
#endif
