// Takes each argument as its thread's name in turn, and touches new pages under it.
#include <sys/mman.h>
#include <sys/prctl.h>

__attribute__((noinline)) void touch(volatile char* page) { *page = 1; }

int main(int count, char** names) {
  for (int i = 1; i < count; ++i) {
    prctl(PR_SET_NAME, names[i]);
    touch(mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  }
  return 0;
}
