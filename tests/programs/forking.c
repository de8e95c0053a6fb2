// Forks again and again. Each time, both processes then make the kernel copy pages of their stacks.
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

STEP void write_to_stack(int depth) {
  volatile char page[4000];
  page[0] = 1;
  if (depth > 0) write_to_stack(depth - 1);
  result = result + page[0];
}

STEP int main(void) {
  FOR_CPU_MS(400) {
    write_to_stack(32);
    if (fork() == 0) {
      write_to_stack(32);
      _exit(0);
    }
    wait(NULL);
  }
  return 0;
}
