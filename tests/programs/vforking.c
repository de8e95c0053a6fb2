// Each child of vfork exits at once, and its parent then writes over the child's frames.
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

STEP void leave(void) { _exit(0); }

STEP void overwrite(void) {
  volatile long words[64];
  for (int i = 0; i < 64; i++) words[i] = 1;
  result = words[0];
}

int main(void) {
  for (int round = 0; round < 10000; round++) {
    if (vfork() == 0)
      leave();  // NOLINT(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    overwrite();
    wait(NULL);
  }
  return 0;
}
