// Starts many children while other processes, of lower priority, fork and exec on the same CPU. A
// wake of this one can then preempt them in the midst of a tracepoint's program.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

STEP static void report(void) { syscall(SYS_getppid); }

static void start_child(char* program, char* role) {
  if (fork() == 0) {
    execl(program, program, role, NULL);
    _exit(1);
  }
  wait(NULL);
}

int main(int count, char** words) {
  if (count < 2 || words[1][0] == 'q') return 0;
  if (words[1][0] == 'r') return report(), 0;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) start_child(words[0], "quiet");
  }
  const struct sched_param first = {1};
  if (sched_setscheduler(0, SCHED_FIFO, &first) != 0) return 77;
  for (int round = atoi(words[1]); round > 0; round--) {
    usleep(20 + rand() % 400);
    start_child(words[0], "report");
  }
  return 0;
}
