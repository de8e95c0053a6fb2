// Runs one function first as a coroutine, under a null return address, and then by plain calls.
// In the last, its return address is wiped for a while.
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

static void* volatile* wiped_slot;

static void under_wiped(void) {
  void* const address = *wiped_slot;
  *wiped_slot = NULL;
  for (long turn = 0; turn < 100000000; turn++) sum ^= turn;
  *wiped_slot = address;
}

static void leave(void) { _longjmp(back, 1); }
static void stay(void) { sum++; }

// It ends in a jump, and so has no return of its own.
__attribute__((noinline)) void run_task(void) {
  job();
  done();
}

// The slot lies in the middle of a page, where no stack begins.
static void call_and_wipe(char* middle_of_page) {
  wiped_slot = (void**)middle_of_page - 1;
  job = under_wiped;
  done = leave;
  __asm__ volatile("mov %0, %%rsp; call *%1" : : "r"(middle_of_page), "r"(run_task) : "memory");
}

int main(void) {
  enum { STACK_BYTES = 1 << 16 };
  char* stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (!_setjmp(back)) {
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
  if (!_setjmp(back)) call_and_wipe(stack + STACK_BYTES - 2048);
  return 0;
}
