// Waits for the file "go", and then allocates once every so many turns of a loop.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common.h"

int main(int count, char** words) {
  const int turns = count > 1 ? atoi(words[1]) : 0;
  puts("waiting");
  fflush(stdout);
  while (access("go", F_OK) != 0) usleep(10000);
  FOR_CPU_MS(1500) {
    for (int round = 0; round < 20; round++) {
      void* volatile block = malloc(100);
      free(block);
      for (int turn = 0; turn < turns; turn++) result = result + turn;
    }
  }
  return 0;
}
