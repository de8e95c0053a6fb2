// Usage: allocate THREADS ROUNDS. Each thread frees a block and allocates one, over and over, 38
// frames deep. Prints the nanoseconds that a round takes.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum { kLive = 1024 };
static long rounds;

FRAME void replace(void** live, long round) {
  free(live[round % kLive]);
  live[round % kLive] = malloc(16 + round % 200);
}

FRAME void descend(int depth) {
  volatile char frame[96];
  frame[0] = 0;
  if (depth > 0) return descend(depth - 1 + frame[0]);
  void* live[kLive] = {0};
  for (long round = 0; round < rounds; round++) replace(live, round);
}

static void* work(void* unused) { return descend(32), unused; }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char** words) {
  if (count < 3) return 2;
  const int more = atoi(words[1]) - 1;
  rounds = atol(words[2]);
  pthread_t threads[more + 1];
  const double start = now();
  for (int i = 0; i < more; i++) pthread_create(&threads[i], 0, work, 0);
  work(0);
  for (int i = 0; i < more; i++) pthread_join(threads[i], 0);
  printf("%.0f ns a round\n", (now() - start) / rounds);
}
