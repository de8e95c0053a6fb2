// The exported allocator functions. Each lays out a Call and passes it to cairn_dispatch, so that a
// walk can start from the registers as they were on entry, and meets no frame of the shim.
#include "shim/allocators.h"

#define CAIRN_ENTRY(symbol, shape) "cairn_entry " #symbol "\n"

asm(R"(
  .pushsection .text
  .set cairn_hook, 0
  .macro cairn_entry name
    .globl \name
    .type \name, @function
    .p2align 4
  \name:
    .cfi_startproc
    endbr64
    mov $cairn_hook, %eax
    jmp cairn_enter
    .cfi_endproc
    .size \name, . - \name
    .set cairn_hook, cairn_hook + 1
  .endm

  .type cairn_enter, @function
  .p2align 4
cairn_enter:
  .cfi_startproc
  .irp register, r15, r14, r13, r12, rbp, rbx, r9, r8, rcx, rdx, rsi, rdi, rax
    push %\register
    .cfi_adjust_cfa_offset 8
  .endr
  mov %rsp, %rdi
  call cairn_dispatch
  add $104, %rsp
  .cfi_adjust_cfa_offset -104
  ret
  .cfi_endproc
  .size cairn_enter, . - cairn_enter
)" CAIRN_ALLOCATORS(CAIRN_ENTRY) ".popsection");
