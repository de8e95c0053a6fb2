// Usage: many_stacks MS | many_stacks calls COUNT. Spends that CPU time, or calls getppid so often,
// in stacks that hardly ever repeat.
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common.h"

static volatile long work;
static long calls_left;

STEP void left(long path);

STEP void right(long path) {
  if (path > 1) {
    (path & 1 ? left : right)(path >> 1);
  } else {
    for (int i = 0; i < 20000; i++) work++;
    if (calls_left) getppid();
  }
  work++;
}

STEP void left(long path) {
  (path & 1 ? left : right)(path >> 1);
  work--;
}

int main(int argc, char** argv) {
  for (calls_left = argc > 2 ? atol(argv[2]) : 0; calls_left > 0; calls_left--) left(random());
  const long end = atol(argv[1]) * (CLOCKS_PER_SEC / 1000);
  while (clock() < end) left(random());
}
