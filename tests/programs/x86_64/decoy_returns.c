// Switches contexts while words that pass for return addresses are in a walker's way. No
// function named decoy_* ever runs.
#include <ucontext.h>

#include "common.h"

void after_decoy(void);
void under_decoy(void);
void leaves_by_last_call(void);

__asm__(
    ".text\n"
    // The address of the next function looks like a return from this one's last call.
    ".type decoy_before, @function\n"
    "decoy_before: .cfi_startproc\n"
    "  push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
    "  mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
    "  call exit@PLT; .cfi_endproc\n"
    ".size decoy_before, . - decoy_before\n"
    ".type after_decoy, @function\n"
    "after_decoy: .cfi_startproc\n"
    "  ret; .cfi_endproc\n"
    ".size after_decoy, . - after_decoy\n"
    ".type decoy_on_top, @function\n"
    "decoy_on_top: .cfi_startproc\n"
    "  push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
    "  mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
    "  call *%rax\n"
    ".Lstale: pop %rbp; .cfi_def_cfa %rsp, 8\n"
    "  ret; .cfi_endproc\n"
    ".size decoy_on_top, . - decoy_on_top\n"
    // It has a context among its locals, and a stale return address on top of its stack.
    ".type under_decoy, @function\n"
    "under_decoy: .cfi_startproc\n"
    "  push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
    "  mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
    "  sub $24, %rsp\n"
    "  mov %rsp, %rdi\n"
    "  lea .Lstale(%rip), %rax\n"
    "  push %rax\n"
    "  mov $100000, %ecx\n"
    "  call switch_context\n"
    "  leave; .cfi_def_cfa %rsp, 8\n"
    "  ret; .cfi_endproc\n"
    ".size under_decoy, . - under_decoy\n"
    // As with swapcontext, the table does not know of the switch.
    ".type switch_context, @function\n"
    "switch_context: .cfi_startproc\n"
    "  mov (%rsp), %rax; mov %rax, (%rdi)\n"
    "  lea 8(%rsp), %rax; mov %rax, 8(%rdi)\n"
    "  mov %rbp, 16(%rdi)\n"
    "  mov 8(%rdi), %rsp\n"
    "  mov 16(%rdi), %rbp\n"
    "1: dec %ecx; jnz 1b\n"
    "  jmp 2f\n"
    "  ud2\n"
    "2: mov (%rdi), %rax\n"
    "  push %rax\n"
    "  ret; .cfi_endproc\n"
    ".size switch_context, . - switch_context\n"
    // Here the last call is a true caller, and the next function looks like a fiber's start.
    ".type leaves_by_last_call, @function\n"
    "leaves_by_last_call: .cfi_startproc\n"
    "  mov %rsp, %rdi\n"
    "  push %rax; .cfi_def_cfa_offset 16\n"
    "  call leaves; .cfi_endproc\n"
    ".size leaves_by_last_call, . - leaves_by_last_call\n"
    ".type decoy_after, @function\n"
    "decoy_after: .cfi_startproc\n"
    "  ud2; .cfi_endproc\n"
    ".size decoy_after, . - decoy_after\n"
    ".type leaves, @function\n"
    "leaves: .cfi_startproc\n"
    "  .rept 8; pause; .endr\n"
    "  mov %rdi, %rsp\n"
    "  ret; .cfi_endproc\n"
    ".size leaves, . - leaves\n");

// Its frame pointer is the new fiber's too, so the decoy's rule would lead on to the root.
__attribute__((noipa, optimize("no-omit-frame-pointer"))) void run_fiber(void) {
  char stack[2048];
  ucontext_t fiber, back;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &back;
  makecontext(&fiber, after_decoy, 0);
  swapcontext(&back, &fiber);
}

int main(int argc, char** argv) {
  const int only_fibers = argc > 1 && argv[1][0] == 'f';
  if (!only_fibers) FOR_CPU_MS(300) under_decoy();
  if (!only_fibers)
    FOR_CPU_MS(300) for (int round = 0; round < 1000; round++) leaves_by_last_call();
  FOR_CPU_MS(1500) for (int round = 0; round < 100; round++) run_fiber();
}
