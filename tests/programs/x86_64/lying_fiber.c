// Runs three kinds of fiber: a plain one, one in which wrong CFI skips a caller and lands on the
// fiber's start, and many that end at once. Then it ends in code that only looks like a fiber's
// end.
#include <ucontext.h>

#include "common.h"

STEP void burn(void) { BURN_MS(300); }

STEP void plain(void) { burn(); }

STEP void brief(void) {}

void skipped(void);
void hot_patchable(void);

// The padding makes the program too large for all of its functions to be audited in advance.
__asm__(
    ".text\n"
    ".type skipped, @function\n"
    "skipped: .cfi_startproc\n"
    "  sub $8, %rsp; .cfi_def_cfa_offset 16\n"
    "  call liar\n"
    "  add $8, %rsp; .cfi_def_cfa_offset 8\n"
    "  ret; .cfi_endproc\n"
    ".size skipped, . - skipped\n"
    ".type liar, @function\n"
    "liar: .cfi_startproc\n"
    "  sub $8, %rsp; .cfi_def_cfa_offset 32\n"
    "  call burn\n"
    "  add $8, %rsp; .cfi_def_cfa_offset 8\n"
    "  ret; .cfi_endproc\n"
    ".size liar, . - liar\n"
    ".type hot_patchable, @function\n"
    "hot_patchable: .cfi_startproc\n"
    "  .byte 0x48, 0x8d, 0xa4, 0x24, 0, 0, 0, 0\n"  // lea 0(%rsp), %rsp
    "  push %rax; .cfi_def_cfa_offset 16\n"
    "  lea -8(%rsp), %rdi\n"
    "  call restores\n"
    "  ud2; .cfi_endproc\n"
    ".size hot_patchable, . - hot_patchable\n"
    ".type restores, @function\n"
    "restores: .cfi_startproc\n"
    "  mov %rdi, %rsp\n"
    "  push %rax; .cfi_def_cfa_offset 16\n"
    "  call burn\n"
    "  xor %edi, %edi\n"
    "  call exit@PLT; .cfi_endproc\n"
    ".size restores, . - restores\n"
    ".pushsection .text.padding, \"ax\"\n"
    ".fill 200000, 1, 0xcc\n"
    ".popsection\n");

STEP void run_fiber(void (*function)(void)) {
  static char stack[64 << 10];
  static ucontext_t home, fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &home;
  makecontext(&fiber, function, 0);
  swapcontext(&home, &fiber);
}

int main(void) {
  run_fiber(plain);
  run_fiber(skipped);
  for (int round = 0; round < 300000; round++) run_fiber(brief);
  hot_patchable();
}
