// A hidden function spends half its time in its cold part, whose lines are those of another file.
#include "common.h"

__attribute__((cold, noinline)) static void rare(void) { result = 0; }

__attribute__((noinline, visibility("hidden"))) void parse(int fails) {
  if (fails) {
#line 1 "grammar.y"
    rare();
    for (int turn = 0; turn < 500000; turn++) result = result * 3;
#line 12 "cold_part.c"
  } else {
    for (int turn = 0; turn < 500000; turn++) result = result + turn;
  }
}

int main(void) {
  int round = 0;
  FOR_CPU_MS(100) parse(round++ % 2);
  return 0;
}
