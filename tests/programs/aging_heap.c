// Allocates for some seconds. Each block lives for a tenth of a second, but for two leaks.
#include <stdlib.h>
#include <unistd.h>

#include "common.h"

enum { LIVE = 10 };
void* volatile blocks[LIVE + 2];

STEP void leak_early(void) { blocks[LIVE] = malloc(1111); }
STEP void leak_late(void) { blocks[LIVE + 1] = malloc(4242); }
STEP void churn(int round) { blocks[round % LIVE] = malloc(100 + round); }

int main(void) {
  leak_early();
  for (int round = 0; round < 350; round++) {
    free(blocks[round % LIVE]);
    churn(round);
    usleep(10000);
  }
  leak_late();
  for (int i = 0; i < LIVE; i++) free(blocks[i]);
}
