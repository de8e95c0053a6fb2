// Built twice, with frames of different sizes.
#include "common.h"

#ifndef ROOM
#define ROOM 200
#endif

STEP void ENTER(void) {
  volatile char room[ROOM];
  room[0] = 1;
  BURN_MS(20);
}
