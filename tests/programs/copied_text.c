// Replaces all the code of a library with an anonymous copy, by a call that sends no event, and
// then runs it. Built with -DLIBRARY, this is the library.
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "common.h"

void outer(void);

#ifdef LIBRARY
STEP static void burn(void) { BURN_MS(60000); }
STEP void outer(void) { burn(); }
#else
STEP int main(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[4096];
  while (fgets(line, sizeof line, maps) && !(strstr(line, "libwork") && strstr(line, "r-xp")))
    continue;
  char* start = NULL;
  char* end = NULL;
  if (sscanf(line, "%p-%p", &start, &end) != 2) return 1;
  const size_t size = end - start;
  char* copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, start, size);
  mprotect(copy, size, PROT_READ | PROT_EXEC);
  mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
  puts("ready");
  fflush(stdout);
  outer();
  return 0;
}
#endif
