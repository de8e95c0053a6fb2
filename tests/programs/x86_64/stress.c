// Takes random paths through all that can change under a profiler, and calls getppid at the end of
// each. Its last two frames spell a hash of the path, so each stack tells whether it is the true
// one. It stops its parent, the recorder, at random moments. Usage: stress SEED CALLS
// writable|protected, for how generated code is rewritten. Built with -DWORK=NAME -DROOM=BYTES,
// this is one of the two libraries that share an address.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "common.h"

struct path {
  unsigned hash;
  int depth;
};

#ifdef WORK
STEP static void WORK(void (*next)(struct path*), struct path* path) {
  volatile char room[ROOM];
  room[0] = 1;
  next(path);
}
STEP void entry(void (*next)(struct path*), struct path* path) { WORK(next, path); }
#else
#include "x86_64/stack_switch.h"

enum { kDeepest = 6, kStackBytes = 128 << 10, kPage = 4096 };

static char** words;
static atomic_long* sent;  // Shared by all processes.
static long wanted;
static unsigned seed;
static char* code;  // A page for each depth.
static char* stacks[kDeepest + 1];
static int has_library, is_child;

static int pick(int count) { return rand_r(&seed) / 16 % count; }

STEP void send_calls(void) {
  for (int calls = 1 + pick(40); calls > 0; calls--, ++*sent) syscall(SYS_getppid);
}

#define EACH_DIGIT(make) \
  make(0) make(1) make(2) make(3) make(4) make(5) make(6) make(7) make(8) make(9)
#define LOW(digit) \
  STEP void low_##digit(void) { send_calls(); }
#define LOW_NAME(digit) low_##digit,
EACH_DIGIT(LOW)
static void (*const kLows[])(void) = {EACH_DIGIT(LOW_NAME)};
#define HIGH(digit) \
  STEP void high_##digit(unsigned low) { kLows[low](); }
#define HIGH_NAME(digit) high_##digit,
EACH_DIGIT(HIGH)
static void (*const kHighs[])(unsigned) = {EACH_DIGIT(HIGH_NAME)};

STEP void go_on(struct path* path);

// The test computes the same from the first letters of the ways' names.
static struct path after(const struct path* path, char way) {
  return (struct path){(path->hash * 31 + way) % 97, path->depth + 1};
}

static inline __attribute__((always_inline)) void use(const char* name, struct path next) {
  void* library = dlopen(name, RTLD_NOW);
  has_library = 1;
  ((void (*)(void (*)(struct path*), struct path*))dlsym(library, "entry"))(go_on, &next);
  has_library = 0;
  dlclose(library);
}
STEP void via_red(struct path* path) { use("./red.so", after(path, 'r')); }
STEP void via_blue(struct path* path) { use("./blue.so", after(path, 'b')); }

STEP void via_code(struct path* path) {
  struct path next = after(path, 'c');
  const int is_protected = words[3][0] == 'p';
  char* page = code + (long)path->depth * kPage;
  const char room = 8 + 16 * pick(7);
  // sub rsp, room; call rsi; add rsp, room; ret
  const char bytes[] = {0x48, 0x83, 0xec, room, 0xff, 0xd6, 0x48, 0x83, 0xc4, room, 0xc3};
  if (is_protected) mprotect(page, kPage, PROT_READ | PROT_WRITE);
  memcpy(page, bytes, sizeof bytes);
  if (is_protected) mprotect(page, kPage, PROT_READ | PROT_EXEC);
  ((void (*)(struct path*, void (*)(struct path*)))page)(&next, go_on);
}

static struct path* volatile passed;
STEP void on_signal(int number) { go_on(passed); }
STEP void via_signal(struct path* path) {
  struct path next = after(path, 's');
  passed = &next;
  raise(SIGUSR1);
}

STEP void via_other_stack(struct path* path) {
  struct path next = after(path, 'o');
  call_on_stack((void (*)(void*))go_on, stacks[path->depth] + kStackBytes, &next);
}

STEP void in_fiber(void) { go_on(passed); }
STEP void via_fiber(struct path* path) {
  struct path next = {0, path->depth + 1};
  ucontext_t back, fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stacks[path->depth], .ss_size = kStackBytes};
  fiber.uc_link = &back;
  makecontext(&fiber, in_fiber, 0);
  passed = &next;
  swapcontext(&back, &fiber);
}

STEP void via_process(struct path* path) {
  struct path next = after(path, 'p');
  const int execs = pick(2);
  char child_seed[16];
  snprintf(child_seed, sizeof child_seed, "%d", pick(1 << 20));
  if (fork() == 0) {
    is_child = 1;
    if (execs) execl(words[0], words[0], child_seed, "child", words[3], NULL);
    for (int round = 0; round < 8; round++) go_on(&next);
    _exit(0);
  }
  wait(NULL);
}

STEP void go_on(struct path* path) {
  void (*const ways[])(struct path*) = {via_code,  via_signal, via_other_stack,
                                        via_fiber, via_red,    via_blue};
  if (path->depth >= kDeepest || pick(3) == 0) {
    kHighs[path->hash / 10](path->hash % 10);
  } else if (!is_child && pick(400) == 0) {
    via_process(path);
  } else {
    ways[pick(has_library ? 4 : 6)](path);
  }
}

static void* pause_recorder(void* recorder) {
  for (unsigned own_seed = atoi(words[1]); *sent < wanted;) {
    usleep(rand_r(&own_seed) % 200000);
    kill((pid_t)(long)recorder, SIGSTOP);
    usleep(rand_r(&own_seed) % 60000);
    kill((pid_t)(long)recorder, SIGCONT);
  }
  return NULL;
}

STEP int main(int count, char** arguments) {
  words = arguments;
  seed = atoi(words[1]);
  wanted = atol(words[2]);
  is_child = wanted == 0;
  const int file = open("sent", O_CREAT | O_RDWR, 0644);
  if (ftruncate(file, sizeof *sent) != 0) return 1;
  sent = mmap(NULL, sizeof *sent, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  const int protection = PROT_READ | PROT_WRITE | (words[3][0] == 'p' ? 0 : PROT_EXEC);
  code = mmap(NULL, (long)kDeepest * kPage, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int depth = 0; depth <= kDeepest; depth++) stacks[depth] = malloc(kStackBytes);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_NODEFER}, NULL);

  struct path start = {0};
  for (int round = 0; is_child && round < 8; round++) go_on(&start);
  if (is_child) return 0;
  // This is no call of getppid, which would be counted.
  FILE* status = fopen("/proc/self/stat", "r");
  long recorder = 0;
  if (fscanf(status, "%*d %*s %*c %ld", &recorder) != 1) return 1;
  pthread_t pauser;
  pthread_create(&pauser, NULL, pause_recorder, (void*)recorder);
  for (int round = 0; *sent < wanted; round++) {
    go_on(&start);
    // Otherwise the recorder would drop most stacks, and few would be judged.
    if (round % 2 == 0) usleep(300);
  }
  pthread_join(pauser, NULL);
  printf("%ld\n", (long)*sent);
  return 0;
}
#endif
