// Spends its time in functions, with or without the uretprobes that a tool such as bpftrace sets;
// or blocks below frames that need the frame pointer. Usage: probed calls|probed|block|start
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

STEP void leaf(void) {
  for (int turn = 0; turn < 100; turn++) result = result + turn;
}
STEP void burn(void) { BURN_MS(200); }
STEP void inner(void) { burn(); }
STEP void outer(void) {
  inner();
  FOR_CPU_MS(200) for (int call = 0; call < 100; call++) leaf();
}

extern const char kImageStart[] __asm__("__executable_start");

static int probe_return(void (*function)(void)) {
  struct perf_event_attr probe = {.size = sizeof probe, .config = 1};  // 1 asks for the return.
  FILE* type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
  if (type == NULL || fscanf(type, "%u", &probe.type) != 1) return 0;
  probe.uprobe_path = (unsigned long)"/proc/self/exe";
  probe.probe_offset = (const char*)function - kImageStart;
  return syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0) >= 0;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

STEP void* in_fixed_frame(void* unused) {
  pthread_mutex_lock(&lock);
  return NULL;
}
STEP void in_varying_frame(long bytes) {
  volatile char room[bytes];
  room[0] = 1;
  puts("ready");
  fflush(stdout);
  pthread_mutex_lock(&lock);
}

STEP int main(int count, char** words) {
  if (!strcmp(words[1], "calls")) outer();
  if (!strcmp(words[1], "probed")) {
    if (!probe_return(outer) || !probe_return(inner) || !probe_return(leaf)) return 1;
    outer();
  }
  if (!strcmp(words[1], "start")) {
    usleep(300000 * SLOWDOWN);  // A set-ID program is found a moment after its start.
    inner();
    if (fork() == 0) execl("./child", "child", "calls", NULL);
    wait(NULL);
  }
  if (!strcmp(words[1], "block")) {
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, in_fixed_frame, NULL);
    usleep(100000);
    in_varying_frame(count * 100L);
  }
  return 0;
}
