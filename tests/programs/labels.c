// Works under labels, in the way that its argument names. It compiles as C and as C++.
#include <cairn/label.h>
#include <pthread.h>
#include <string.h>

#include "common.h"

#ifndef UNTOUCHED_BYTES
#define UNTOUCHED_BYTES 16
#endif

STEP void spin(void) { BURN_MS(150); }
STEP void unlabelled(void) { BURN_MS(100); }

STEP void inner(void) {
  volatile char untouched[UNTOUCHED_BYTES];
  untouched[0] = 0;
  CAIRN_LABEL("Second");
  {
    CAIRN_LABEL("Third");
    CAIRN_LABEL("Fourth");
    spin();
  }
  result = untouched[0];
}

STEP void middle(void) { inner(); }

STEP void* outer(void* unused) {
  {
    CAIRN_LABEL("First label");
    middle();
  }
  unlabelled();
  return unused;
}

// It calls nothing, so its variables could lie below the stack pointer.
STEP void leaf(void) {
  CAIRN_LABEL("In a leaf");
  for (int turn = 0; turn < 1000000; turn++) result = result + turn;
}

STEP void recurse(int levels) {
  CAIRN_LABEL("Level");
  levels > 1 ? recurse(levels - 1) : spin();
}

// It has no unwind info, and hides the frame pointer.
#ifdef __cplusplus
extern "C"
#endif
    void
    opaque(long turns);
__asm__(
    ".text\n.globl opaque\n.type opaque, %function\nopaque:\n"
#ifdef __x86_64__
    "push %rbp; push %rbx; xor %ebp, %ebp\n"
    "1: dec %rdi; jnz 1b\n"
    "pop %rbx; pop %rbp; ret\n"
#else
    "stp x29, x30, [sp, -16]!; mov x29, 0\n"
    "1: subs x0, x0, 1; b.ne 1b\n"
    "ldp x29, x30, [sp], 16; ret\n"
#endif
    ".size opaque, .-opaque");

STEP void decode(void) {
  CAIRN_LABEL("Decoding");
  FOR_CPU_MS(150) opaque(1000000);
}

STEP void task(void) {
  CAIRN_LABEL("Task");
  decode();
}

#ifdef __cplusplus
STEP void thrower() {
  CAIRN_LABEL("Thrown past");
  throw 1;
}
#endif

int main(int argc, char** argv) {
#ifdef __cplusplus
  try {
    thrower();
  } catch (int) {
  }
#endif
  const char* way = argc > 1 ? argv[1] : "";
  if (strcmp(way, "broken") == 0) {
    task();
  } else if (strcmp(way, "leaf") == 0) {
    FOR_CPU_MS(150) leaf();
  } else if (strcmp(way, "deep") == 0) {
    recurse(300);
  } else {
    CAIRN_LABEL("Main thread");
    pthread_t thread;
    pthread_create(&thread, NULL, outer, NULL);
    pthread_join(thread, NULL);
  }
  return 0;
}
