// Usage: cheap_work call|fault
// Prints the nanoseconds of one cheap system call, or one page fault, in the best of many batches.
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 15, CALLS = 100000, ROUNDS = 200, PAGES = 64 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int make_calls(void) {
  for (int call = 0; call < CALLS; call++) syscall(SYS_getppid);
  return CALLS;
}

static int make_faults(void) {
  const size_t page = getpagesize();
  for (int round = 0; round < ROUNDS; round++) {
    char* pages =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t index = 0; index < PAGES; index++) ((volatile char*)pages)[index * page] = 1;
    munmap(pages, PAGES * page);
  }
  return ROUNDS * PAGES;
}

int main(int count, char** words) {
  double best = 1e9;
  // A batch is longer than the time between two samples at 99 Hz.
  for (int batch = 0; batch < BATCHES; batch++) {
    const double start = now();
    const int done = count > 1 && words[1][0] == 'f' ? make_faults() : make_calls();
    const double each = (now() - start) / done;
    if (each < best) best = each;
  }
  printf("%.1f\n", best);
}
