// Prints some of its own stacks as hand-overs, each with glibc's backtrace of it, and then waits.
#define _GNU_SOURCE
#include <alloca.h>
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

extern void* __libc_stack_end;

static void print_register(int dwarf_number, unsigned long value) {
  printf("register %x %lx\n", dwarf_number, value);
}

KEEP_FRAME void save(void) {
  static ucontext_t context;
  static void* returns[64];
  const int depth = backtrace(returns, 64);
  getcontext(&context);
#if defined(__x86_64__)
  const greg_t* registers = context.uc_mcontext.gregs;
  const unsigned long sp = registers[REG_RSP];
  print_register(3, registers[REG_RBX]);
  print_register(6, registers[REG_RBP]);
  print_register(7, sp);
  print_register(16, registers[REG_RIP]);
#else
  const unsigned long sp = context.uc_mcontext.sp;
  for (int number = 19; number <= 30; ++number)
    print_register(number, context.uc_mcontext.regs[number]);
  print_register(31, sp);
  print_register(32, context.uc_mcontext.pc);
#endif
  for (int i = 1; i < depth; ++i) printf("return %lx\n", (unsigned long)returns[i]);
  for (unsigned long* word = (unsigned long*)sp; (void*)word < __libc_stack_end; ++word)
    printf("word %lx\n", *word);
  puts("end");
}

// Its caller can only be found through the frame pointer.
KEEP_FRAME void grow(int bytes) {
  *(volatile char*)alloca(bytes) = 0;
  save();
}

KEEP_FRAME void descend(int depth) {
  if (depth > 0) {
    descend(depth - 1);
  } else {
    grow(100);
  }
}

KEEP_FRAME int compare(const void* one, const void* other) {
  save();
  return one < other;
}

#ifdef IN_FIBER
int main(void) {
  void in_fiber(void);
  char stack[64 << 10] = {0};
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&fiber, in_fiber, 0);
  setcontext(&fiber);
}

void in_fiber(void) {
#else
int main(void) {
#endif
  for (int depth = 0; depth < 3; ++depth) descend(depth);
  int numbers[2] = {0, 0};
  qsort(numbers, 2, sizeof *numbers, compare);
  puts("ready");
  fflush(stdout);
  pause();
}
