// Starts fibers with switches of its own, each of which leaves in another way. The address of the
// fiber's function follows a call in decoy, which never runs. Build it in the source's order.
// Usage: own_fibers ret|jump|leave
#include <string.h>

#include "common.h"

#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define CFI(directives) directives "\n"
#else
#define CFI(directives)
#endif

// A context is a frame record. Callers save the other registers.
typedef void Switch(void** from, void* to);
Switch by_ret, by_jump, by_leave;

// clang-format off
#define BEGIN(name) \
  ".type " name ", @function; " name ":\n" CFI(".cfi_startproc") \
  "push %rbp\n" CFI(".cfi_def_cfa_offset 16; .cfi_offset %rbp, -16") \
  "mov %rsp, (%rdi)\n"
#define END(name) CFI(".cfi_endproc") ".size " name ", . - " name "\n"
#define POP_RECORD "mov %rsi, %rsp; pause; pop %rbp\n" CFI(".cfi_def_cfa_offset 8; .cfi_restore %rbp")
__asm__(".text\n"
  BEGIN("by_ret") POP_RECORD "pause; ret\n" END("by_ret")
  BEGIN("by_jump") POP_RECORD
    "pause; pop %rcx\n" CFI(".cfi_def_cfa_offset 0; .cfi_register %rip, %rcx")
    "pause; jmp *%rcx\n" END("by_jump")
  BEGIN("by_leave") "mov %rsp, %rbp\n" CFI(".cfi_def_cfa_register %rbp")
    "mov %rsi, %rbp; pause; leave\n" CFI(".cfi_def_cfa %rsp, 8; .cfi_restore %rbp")
    "ret\n" END("by_leave"));
// clang-format on

enum { kWords = 4096, kTop = kWords - 2 };
static Switch* volatile switch_to;
static void *creator, *fiber;
static void* stack[kWords] __attribute__((aligned(16)));

STEP void decoy(void) {
  switch_to(&fiber, creator);
  __builtin_unreachable();
}

STEP void in_fiber(void) {
  for (;;) {
    for (int turn = 0; turn < 50; turn++) result = result + turn;
    switch_to(&fiber, creator);
  }
}

// The fiber inherits this frame pointer, and has a null return address.
STEP void create(void) {
  stack[kTop - 1] = __builtin_frame_address(0);
  stack[kTop] = (void*)in_fiber;
  switch_to(&creator, &stack[kTop - 1]);
  __asm__ volatile("" ::: "rbx", "r12", "r13", "r14", "r15");
}

int main(int count, char** words) {
  switch_to = !strcmp(words[1], "ret") ? by_ret : !strcmp(words[1], "jump") ? by_jump : by_leave;
  FOR_CPU_MS(300) for (int round = 0; round < 1000; round++) create();
  return 0;
}
