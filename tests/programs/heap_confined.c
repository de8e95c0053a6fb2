// Usage: heap_confined STEP...; each confines the process with seccomp, allocates known amounts, or
// helps to start another program.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const int kAlone[] = {SYS_write, SYS_brk, SYS_getrandom, SYS_exit_group};
static const int kForThreads[] = {SYS_write, SYS_brk, SYS_getrandom, SYS_exit_group, SYS_exit,
                                  SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_clone,
                                  SYS_clone3, SYS_futex, SYS_rseq, SYS_set_robust_list,
                                  SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_wait4,
                                  // Only the step "unseen" allows these.
                                  SYS_getpid, SYS_gettid, SYS_mremap};
enum { kWithoutUnseen = COUNT(kForThreads) - 3 };
// The program makes none of these.
static const int kUnused[] = {SYS_getpriority, SYS_gettid, SYS_sigaltstack, SYS_getcwd, SYS_prctl};

static struct sock_filter code[128];

static struct sock_fprog* filter(const int* calls, size_t count, unsigned listed, unsigned others) {
  static struct sock_fprog program = {0, code};
  struct sock_filter* next = code;
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  *next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0);
  // It compares a mixed form of the number, to use more kinds of instruction.
  const struct sock_filter mix[] = {BPF_STMT(BPF_ST, 3),
                                    BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 5),
                                    BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 12),
                                    BPF_STMT(BPF_LDX | BPF_MEM, 3),
                                    BPF_STMT(BPF_ALU | BPF_XOR | BPF_X, 0),
                                    BPF_STMT(BPF_MISC | BPF_TAX, 0),
                                    BPF_STMT(BPF_LD | BPF_IMM, 3),
                                    BPF_STMT(BPF_ALU | BPF_MUL | BPF_X, 0)};
  next = mempcpy(next, mix, sizeof mix);
  for (size_t i = 0; i < count; i++) {
    *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                                           3 * ((calls[i] + 5) << 12 ^ calls[i]), 0, 1);
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
  }
  *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
  program.len = next - code;
  return &program;
}
#define ONLY(calls) filter(calls, COUNT(calls), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS)
#define ALL_BUT(calls) filter(calls, COUNT(calls), SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW)

#ifndef STATIC
void* seccomp_init(unsigned otherwise);
int seccomp_rule_add(void* rules, unsigned action, int call, unsigned conditions, ...);
int seccomp_load(void* rules);

static int use_library(void) {
  void* rules = seccomp_init(SECCOMP_RET_KILL_PROCESS);
  for (size_t i = 0; i < kWithoutUnseen; i++)
    seccomp_rule_add(rules, SECCOMP_RET_ALLOW, kForThreads[i], 0);
  return seccomp_load(rules);
}
#endif

// Its frames reach pages of the stack that nothing has touched.
STEP void* leak(void* depth) {
  volatile char frame[8192];
  frame[0] = 0;
  if (depth) return leak((char*)depth - 1 + frame[0]);
  for (int i = 0; i < 100; i++) result = (unsigned long)malloc(100);
  // More than a thread's first ring holds.
  for (int i = 0; i < 10000; i++) free((void*)(result = (unsigned long)malloc(24)));
  return 0;
}

static int run(char** step) {
  pthread_t thread;
  int status = 0;
  if (!strcmp(*step, "leak")) return leak((void*)20) != 0;
  if (!strcmp(*step, "thread"))
    return pthread_create(&thread, 0, leak, (void*)20) || pthread_join(thread, 0);
  if (!strcmp(*step, "fork")) {
    if (fork() == 0) _exit(leak(0) != 0);
    return wait(&status) < 0 || status != 0;
  }
  if (!strcmp(*step, "exec")) return execv(step[1], step + 1);
  if (!strcmp(*step, "prctl")) return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ONLY(kAlone));
  if (!strcmp(*step, "syscall"))
    return syscall(
        SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
        filter(kForThreads, kWithoutUnseen, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS));
  if (!strcmp(*step, "deny")) return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ALL_BUT(kUnused));
  if (!strcmp(*step, "invalid")) {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 1 << 30, ONLY(kAlone)) != -1 ||
           errno != EINVAL || syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, 1L << 40) != -1 ||
           errno != EFAULT;
  }
  if (!strcmp(*step, "strict")) {
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0) syscall(SYS_exit, leak(0));
  }
#ifndef STATIC
  if (!strcmp(*step, "library")) return use_library();
  if (!strcmp(*step, "unseen")) {
    // As good as the instruction, which no preloaded library can notice.
    long (*own_syscall)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
    return own_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, ONLY(kForThreads));
  }
#endif
  return 1;
}

int main(int count, char** words) {
  for (int i = 1; i < count; i++) {
    char* list = 0;
    if (strcmp(words[i], "preload") != 0) {
      if (run(words + i) != 0) return i;
    } else if (asprintf(&list, "%s:%s", words[++i], getenv("LD_PRELOAD")) > 0) {
      setenv("LD_PRELOAD", list, 1);
    }
  }
}
