// Two libraries take turns at one address. Built with -DWORK=NAME, this is one of them.
// Otherwise it makes many mappings in between. Given an argument, it stops the recorder, its
// parent, for that time, so that their events are lost.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

#ifdef WORK
STEP static void WORK(void) {
  for (int turn = 0; turn < 200000; turn++) result = result + turn;
}
STEP void entry(void) { WORK(); }
#else
static long worked_ns;

static inline __attribute__((always_inline)) void use(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  void (*entry)(void) = dlsym(library, "entry");
  worked_ns -= thread_cpu_ns();
  entry();
  worked_ns += thread_cpu_ns();
  dlclose(library);
}

STEP void use_red(void) { use("./red.so"); }
STEP void use_blue(void) { use("./blue.so"); }

// Only the time inside the libraries counts. Loading them takes about as long again, but how long
// depends on the machine.
static inline __attribute__((always_inline)) void take_turns(void) {
  for (worked_ns = 0; worked_ns < 300000000L * SLOWDOWN;) use_red(), use_blue();
}

STEP void before(void) { take_turns(); }
STEP void during(void) { take_turns(); }
STEP void after(void) { take_turns(); }

int main(int count, char** words) {
  // With one CPU, one ring gets all the events.
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  before();
  if (count > 1) kill(getppid(), SIGSTOP);
  for (int i = 0; i < 60000; i++) {
    munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    if (i % 100 == 0) usleep(2000 * SLOWDOWN);
  }
  during();
  kill(getppid(), SIGCONT);
  for (int round = 0; round < (count > 1 ? 6 : 0); round++) after();
  return 0;
}
#endif
