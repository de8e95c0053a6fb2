// Rewrites only the two ends of a long generated function, far from the call in its middle. With
// the rule of the larger frame, a walk through the smaller one would skip `middle` and look whole.
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "common.h"

enum { NOPS = 1500 };

STEP void burn(void) { BURN_MS(100); }

STEP void middle(unsigned char* code) { ((void (*)(void (*)(void)))code)(burn); }

STEP int main(void) {
  unsigned char* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(code, 0x90, 4096);
  memcpy(code + NOPS, "\xff\xd7", 2);  // call rdi
  for (int round = 0; round < 12; round++) {
    const unsigned char room = round % 2 ? 0x18 : 0x28;
    memcpy(code, (unsigned char[]){0x48, 0x83, 0xec, room}, 4);                   // sub rsp, room
    memcpy(code + 2 * NOPS, (unsigned char[]){0x48, 0x83, 0xc4, room, 0xc3}, 5);  // add, and ret
    middle(code);
  }
  return 0;
}
