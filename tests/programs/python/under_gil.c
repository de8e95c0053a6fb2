// A library for scenes.py. Both functions allocate, so that a tracer runs inside each.
#include <stdlib.h>
#include <sys/mman.h>

volatile int inside, overlaps, done;

static void allocate(void) {
  void* volatile block = malloc(100);
  free(block);
  munmap(mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

// No two threads can be in here, unless something lets the GIL go.
void with_gil(void) {
  overlaps += inside++;
  for (int i = 0; i < 20; i++) allocate();
  inside--;
}

void without_gil(void) {
  while (!done) allocate();
}
