// The stubs: the exported allocator functions, and then spare ones. Each lays out a Call and passes
// it to cairn_dispatch, so that a walk can start from the registers as they were on entry, and
// meets no frame of the shim.
#include "shim/entry_list.h"

asm(R"(
  .pushsection .text
  .set cairn_hook, 0
  .macro cairn_stub
    endbr64
    mov $cairn_hook, %eax
    jmp cairn_enter
    .p2align 4
    .set cairn_hook, cairn_hook + 1
  .endm
  .macro cairn_entry name
    .globl \name
    .type \name, @function
  \name:
    .cfi_startproc
    cairn_stub
    .cfi_endproc
    .size \name, . - \name
  .endm
  .macro cairn_spares total
    .cfi_startproc
    .rept \total - cairn_hook
      cairn_stub
    .endr
    .cfi_endproc
  .endm

  .type cairn_enter, @function
  .p2align 4
cairn_enter:
  .cfi_startproc
  .cfi_personality 0x1b, cairn_personality
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp register, r15, r14, r13, r12, rbx, r9, r8, rcx, rdx, rsi, rdi, rax
    push %\register
  .endr
  mov %rsp, %rdi
  call cairn_dispatch
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  ret
  .cfi_endproc
  .size cairn_enter, . - cairn_enter

  .globl cairn_stubs
  .hidden cairn_stubs
  .p2align 4
cairn_stubs:
)" CAIRN_ALL_ENTRIES ".popsection");
