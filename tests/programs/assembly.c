// Usage: assembly FUNCTION spin|linger|go-on|once|backtrace. Calls one function of bare.S.
// With go-on, it does so for as long as there is a file of that name. With linger, it spins for
// longer, and then waits while its code is read.
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

typedef void Routine(long count, void (*callback)(void));
Routine plain_frame, spilled_base, scratch_base, lying;
extern char generated_start[], generated_end[];

STEP void nothing(void) { result = result + 1; }

STEP void print_stack(void) {
  void* frames[32];
  backtrace_symbols_fd(frames, backtrace(frames, 32), STDOUT_FILENO);
}

STEP void enter(Routine* routine, long count, void (*callback)(void)) { routine(count, callback); }

static Routine* generate(void) {
  const size_t size = generated_end - generated_start;
  char* code =
      mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, generated_start, size);
  __builtin___clear_cache(code, code + size);
  return (Routine*)code;
}

int main(int argc, char** argv) {
  Routine* routine = plain_frame;
  if (!strcmp(argv[1], "spilled_base")) routine = spilled_base;
  if (!strcmp(argv[1], "scratch_base")) routine = scratch_base;
  if (!strcmp(argv[1], "lying")) routine = lying;
  if (!strcmp(argv[1], "generated")) routine = generate();
  if (!strcmp(argv[2], "spin")) FOR_CPU_MS(200) enter(routine, 500000, nothing);
  if (!strcmp(argv[2], "linger")) {
    FOR_CPU_MS(600) enter(routine, 500000, nothing);
    usleep(300000 * SLOWDOWN);
  }
  while (!strcmp(argv[2], "go-on") && access("go-on", F_OK) == 0) enter(routine, 5000000, nothing);
  if (!strcmp(argv[2], "once")) enter(routine, 20, nothing);
  if (!strcmp(argv[2], "backtrace")) enter(routine, 1, print_stack);
  _exit(0);
}
