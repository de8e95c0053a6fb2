// Makes system calls at the top of one tower of frames, and then of another. It keeps its parent,
// the recorder, stopped until the second has begun, so that the change falls among lost events.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum { LEVELS = 40 };

FRAME void first(int levels) { levels > 0 ? first(levels - 1) : (void)getppid(); }
FRAME void second(int levels) { levels > 0 ? second(levels - 1) : (void)getppid(); }

FRAME void repeat(void (*tower)(int), int times) {
  for (int i = 0; i < times; i++) tower(LEVELS + i % 8);
}

int main(void) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  const pid_t recorder = getppid();
  // The recorder learns the rules of both.
  for (int i = 0; i < 20; i++) repeat(first, 1), repeat(second, 1), usleep(10000);
  kill(recorder, SIGSTOP);
  repeat(first, 300000);
  // Both rounds have the same callers, so that the second could share frames with lost events.
  for (volatile int round = 0; round < 2; round++) {
    repeat(second, 1000);
    kill(recorder, SIGCONT);
    usleep(500000);
  }
  return 0;
}
