// An exported function ends in a jump to a static one, which lies right after it.
#include "common.h"

__attribute__((noinline)) static void hidden(long turns);
__attribute__((noinline)) void exported(long turns) {
  result = 1;
  hidden(turns);
}
static void hidden(long turns) {
  for (long turn = 0; turn < turns; turn++) result = result + turn;
}

int main(void) { FOR_CPU_MS(100) exported(1000000); }
