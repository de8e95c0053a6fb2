// Usage: shapes SHAPE [MS]. Spends CPU time in `burn`, below a stack of that shape.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static long budget_ms = 200;

STEP void burn(void) { BURN_MS(budget_ms); }

static inline __attribute__((always_inline)) void folded_in(void) { burn(); }
STEP void middle(void) { folded_in(); }
STEP void outer(void) { middle(); }

STEP void realigned(int size) {
  volatile char variable[size];
  volatile char aligned[64] __attribute__((aligned(128)));
  variable[0] = aligned[0] = 1;
  burn();
}

STEP void descend(int levels) {
  volatile char room[150];
  room[0] = 1;
  levels > 1 ? descend(levels - 1) : burn();
}

STEP void untouched(void) {
  volatile char room[100000];
  room[0] = 1;
  burn();
}

STEP void handler(int number) { burn(); }

STEP void interrupted(int flags) {
  const stack_t stack = {.ss_sp = malloc(100000), .ss_size = 100000};
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  sigaltstack(&stack, NULL);
  sigaction(SIGUSR2, &action, NULL);
  raise(SIGUSR2);
}

STEP void read_clock(void) {
  struct timespec now;
  FOR_CPU_MS(budget_ms) for (int i = 0; i < 2000; i++) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

STEP void read_zeros(void) {
  static char buffer[1 << 20];
  FILE* zeros = fopen("/dev/zero", "r");
  FOR_CPU_MS(budget_ms) result = fread(buffer, 1, sizeof buffer, zeros);
}

// A division takes long enough for some samples to fall in each of these two on any processor.
STEP unsigned long leaf(unsigned long value) { return ~value / (value % 1000 + 3); }

STEP void copy_some(char* to, const char* from, size_t size) {
  memcpy(to, from, size);
  result = ~leaf(result) / (size + 1);
}

// The calls are so short that samples fall in prologues, epilogues and stubs.
STEP void short_calls(void) {
  static char from[256], to[256];
  FOR_CPU_MS(budget_ms) for (int i = 0; i < 2000; i++) copy_some(to, from, i % 256);
}

STEP void* worker(void* unused) {
  pthread_setname_np(pthread_self(), "helper");
  burn();
  return NULL;
}

STEP void family(char* self) {
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    middle();
    execl(self, self, "plain", NULL);
  }
  wait(NULL);
}

// The two libraries are mapped at the same address in turn.
STEP void reload(void) {
  for (int round = 0; round < 10; round++) {
    void* library = dlopen(round % 2 ? "./large.so" : "./small.so", RTLD_NOW);
    ((void (*)(void))dlsym(library, round % 2 ? "enter_large" : "enter_small"))();
    dlclose(library);
  }
}

int main(int argc, char** argv) {
  const char* shape = argv[1];
  if (argc > 2) budget_ms = atol(argv[2]);
  dprintf(1, "started %d\n", getpid());
  if (!strcmp(shape, "plain")) outer();
  if (!strcmp(shape, "realigned")) realigned(argc * 100);
  if (!strcmp(shape, "calls")) short_calls();
  if (!strcmp(shape, "deep")) descend(2500);
  if (!strcmp(shape, "untouched")) untouched();
  if (!strcmp(shape, "signal")) interrupted(0);
  if (!strcmp(shape, "signal-stack")) interrupted(SA_ONSTACK);
  if (!strcmp(shape, "vdso")) read_clock();
  if (!strcmp(shape, "kernel")) read_zeros();
  if (!strcmp(shape, "family")) family(argv[0]);
  if (!strcmp(shape, "reload")) reload();
  dprintf(1, "finished\n");
  return 0;
}
