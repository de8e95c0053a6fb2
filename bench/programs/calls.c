// Makes a cheap system call over and over, far down a stack, and prints the nanoseconds of CPU
// time that each took. Usage: calls COUNT
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum { LEVELS = 32, FRAME_BYTES = 100 };

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

FRAME void ask_once(void) { getppid(); }
FRAME void ask_again(void) { getppid(); }

// The calls take turns, so that no stack is the same as the one before it.
FRAME void descend(int levels, long count) {
  volatile char room[FRAME_BYTES];
  room[0] = 0;
  if (levels > 1) {
    descend(levels - 1, count + room[0]);
    return;
  }
  const double start = nanoseconds();
  for (long i = 0; i < count; i++) (i % 2 ? ask_once : ask_again)();
  printf("%.0f\n", (nanoseconds() - start) / count);
}

int main(int count, char** words) {
  if (count != 2) return 2;
  descend(LEVELS, atol(words[1]));
  return 0;
}
