// Usage: heap_deep_plugin PLUGIN CHILD; opens the plug-in with RTLD_DEEPBIND. With PLUGIN defined,
// it is that library, which starts CHILD with no environment, and then forbids gettid.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#ifdef PLUGIN
static void* allocate(void* unused) { return malloc(8); }

int run(char* child) {
  pid_t pid = 0;
  if (posix_spawn(&pid, child, NULL, NULL, (char*[]){child, "leak", NULL}, (char*[]){NULL}))
    return 1;
  waitpid(pid, NULL, 0);
  struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_gettid, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  pthread_t thread;
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) ||
         pthread_create(&thread, NULL, allocate, NULL) || pthread_join(thread, NULL);
}
#else
int main(int count, char** words) {
  int (*run)(char*) = dlsym(dlopen(words[1], RTLD_NOW | RTLD_DEEPBIND), "run");
  return run(words[2]);
}
#endif
