// Usage: many_stacks MS. Spends that CPU time in stacks that hardly ever repeat.
#include <stdlib.h>
#include <time.h>

#include "common.h"

static volatile long work;

STEP void left(long path);

STEP void right(long path) {
  if (path > 1) {
    (path & 1 ? left : right)(path >> 1);
  } else {
    for (int i = 0; i < 20000; i++) work++;
  }
  work++;
}

STEP void left(long path) {
  (path & 1 ? left : right)(path >> 1);
  work--;
}

int main(int argc, char** argv) {
  const long end = atol(argv[argc - 1]) * (CLOCKS_PER_SEC / 1000);
  while (clock() < end) left(random());
}
