// Built twice, with another NAME and FRAME, so that two libraries differ at the same addresses.
#include <stdlib.h>

#include "common.h"

#ifndef FRAME
#define FRAME 100
#endif

STEP void NAME(void) {
  volatile char frame[FRAME];
  frame[0] = 0;
  result = (unsigned long)malloc(FRAME) + frame[0];
}

STEP void run(void) { NAME(); }
