// For the programs that the tests record. A STEP keeps its own frame, whatever the optimiser does.
#pragma once

#include <time.h>

#ifdef __clang__
#define STEP __attribute__((noinline, disable_tail_calls))
#else
#define STEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static volatile unsigned long result;

static inline __attribute__((always_inline)) long long thread_cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline __attribute__((always_inline)) long thread_cpu_ms(void) {
  return thread_cpu_ns() / 1000000;
}

// An emulator takes too few samples in the usual time.
#ifndef SLOWDOWN
#define SLOWDOWN 1
#endif

// Runs the statement that follows until this thread has used that much more CPU time.
#define FOR_CPU_MS(ms) \
  for (const long until = thread_cpu_ms() + (long)(ms) * SLOWDOWN; thread_cpu_ms() < until;)

#define BURN_MS(ms) FOR_CPU_MS(ms) for (int turn = 0; turn < 50000; turn++) result = result + turn
