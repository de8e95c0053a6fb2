// Blocks briefly thousands of times, and once for long. Prints the microseconds that it was off its
// CPU in each way, and the number of blocks.
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common.h"

enum { BLOCKS = 3000 };

static long off_cpu_us(void) {
  struct timespec wall;
  struct timespec cpu;
  clock_gettime(CLOCK_MONOTONIC, &wall);
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
  return (wall.tv_sec - cpu.tv_sec) * 1000000 + (wall.tv_nsec - cpu.tv_nsec) / 1000;
}

STEP void block_briefly(void) {
  for (int i = 0; i < BLOCKS; i++) usleep(500);
}

STEP void stall(void) { usleep(500000); }

int main(void) {
  const long start = off_cpu_us();
  block_briefly();
  const long middle = off_cpu_us();
  stall();
  printf("%ld %ld %d\n", middle - start, off_cpu_us() - middle, BLOCKS);
}
