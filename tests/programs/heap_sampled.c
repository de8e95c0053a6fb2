// Allocates known amounts, often enough to be sampled. Usage: heap_sampled [wait]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static void* volatile kept;

STEP void churn_small(void) { free(kept = malloc(24)); }
STEP void churn_large(void) { free(kept = calloc(10, 100)); }
STEP void leak(void) { kept = malloc(200); }
STEP void leak_huge(void) { kept = malloc(3000000); }
STEP void regrow(void) { free(realloc(kept = malloc(40), 400)); }
STEP void in_child(void) { kept = malloc(1000); }

STEP int main(int count, char** words) {
  if (count > 1) {
    puts("waiting");
    fflush(stdout);
    while (access("go", F_OK) != 0) usleep(10000);
  }
  const int rounds = count > 1 ? 20000 : 400000;
  for (int round = 0; round < rounds; round++) {
    churn_small();
    churn_large();
    leak();
    regrow();
  }
  leak_huge();
  // Each allocates less than one interval, so they must not all pick alike.
  for (int child = 0; child < 400 && count == 1; child++) {
    if (fork() == 0) {
      in_child();
      in_child();
      _exit(0);
    }
    wait(NULL);
  }
  return 0;
}
