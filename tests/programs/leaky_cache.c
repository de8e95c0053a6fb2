// A cache of 4 MB that turns over, and one small leak in the same function.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common.h"

enum { SLOTS = 1000, REQUESTS = 20000 };

static void* volatile cache[SLOTS];
static void* volatile lost;
static void* volatile early;

STEP static void serve(void) {
  const int slot = rand() % SLOTS;
  free(cache[slot]);
  cache[slot] = malloc(2000 + rand() % 4000);  // The cache.
  lost = malloc(24);                           // The leak.
}

STEP static void load(void) { early = malloc(500000); }

STEP static void spike(void) {
  lost = malloc(40000000);
  free(lost);
}

static char outside[30 << 20];

int main(void) {
  load();
  memset(outside, 1, sizeof outside);
  for (int request = 0; request < REQUESTS; request++) {
    serve();
    if (request % 100 == 0) usleep(2000);
    if (request == REQUESTS / 2) spike();
  }
  free(early);
  return ((volatile char*)outside)[5] - 1;
}
