// Runs one function first as a coroutine, under a null return address, and then by a plain call.
#include <setjmp.h>
#include <stddef.h>
#include <sys/mman.h>

static jmp_buf back;
static volatile long sum;
static void (*volatile job)(void);
static void (*volatile done)(void);

static void in_coroutine(void) {
  for (long turn = 0; turn < 100000000; turn++) sum += turn;
}

static void in_main(void) {
  for (long turn = 0; turn < 100000000; turn++) sum -= turn;
}

static void leave(void) { _longjmp(back, 1); }
static void stay(void) { sum++; }

// It ends in a jump, and so has no return of its own.
__attribute__((noinline)) void run_task(void) {
  job();
  done();
}

int main(void) {
  enum { STACK_BYTES = 1 << 16 };
  if (!_setjmp(back)) {
    char* stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    job = in_coroutine;
    done = leave;
    __asm__ volatile("mov %0, %%rsp; push $0; jmp *%1"
                     :
                     : "r"(stack + STACK_BYTES), "r"(run_task)
                     : "memory");
  }
  job = in_main;
  done = stay;
  run_task();
  return sum == 1;
}
