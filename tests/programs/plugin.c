// Built twice, with frames of different sizes.
#include "common.h"

STEP void ENTER(void) {
  volatile char room[ROOM];
  room[0] = 1;
  BURN_MS(20);
}
