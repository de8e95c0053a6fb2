// Replaces its code with an anonymous copy, as programs do to get huge pages, and then runs it.
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "common.h"

enum { HUGE_PAGE = 2 << 20 };

#define MOVED __attribute__((section("moved")))
extern char __start_moved[];
__asm__(
    ".section moved,\"ax\"; .balign 0x200000; .skip 0x4000; .subsection 1; .skip 0x200000; .text");

MOVED STEP void burn(void) { BURN_MS(60000); }
MOVED STEP void outer(void) { burn(); }

STEP int main(void) {
  char* copy = mmap(NULL, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, __start_moved, HUGE_PAGE);
  mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, __start_moved);
  if (mprotect(__start_moved, HUGE_PAGE, PROT_READ | PROT_EXEC)) return 1;
  puts("ready");
  fflush(stdout);
  outer();
  return 0;
}
