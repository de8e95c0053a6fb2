// Built once for each PART, and from two copies of this file, it has two functions of one name.
#include "common.h"

STEP static void helper(void) { BURN_MS(80); }

#if PART == 1
STEP void first(void) { helper(); }
#else
void first(void);
STEP int main(void) {
  first();
  helper();
  return 0;
}
#endif
