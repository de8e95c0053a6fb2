// The stubs: the exported allocator functions, and then spare ones. Each lays out a Call and passes
// it to cairn_dispatch, so that a walk can start from the registers as they were on entry, and
// meets no frame of the shim.
#include "shim/entry_list.h"

asm(R"(
  .pushsection .text
  .set cairn_hook, 0
  .macro cairn_stub
    hint 34  // bti c
    movz x9, cairn_hook
    b cairn_enter
    .p2align 4
    .set cairn_hook, cairn_hook + 1
  .endm
  .macro cairn_entry name
    .globl \name
    .type \name, %function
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

  .type cairn_enter, %function
  .p2align 4
cairn_enter:
  .cfi_startproc
  .cfi_personality 0x1b, cairn_personality
  stp x9, x0, [sp, -160]!
  .cfi_def_cfa_offset 160
  stp x1, x2, [sp, 16]
  stp x3, x4, [sp, 32]
  str x5, [sp, 48]
  stp x19, x20, [sp, 64]
  stp x21, x22, [sp, 80]
  stp x23, x24, [sp, 96]
  stp x25, x26, [sp, 112]
  stp x27, x28, [sp, 128]
  stp x29, x30, [sp, 144]
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  add x29, sp, 144
  mov x0, sp
  bl cairn_dispatch
  ldp x29, x30, [sp, 144]
  add sp, sp, 160
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc
  .size cairn_enter, . - cairn_enter

  .globl cairn_stubs
  .hidden cairn_stubs
  .p2align 4
cairn_stubs:
)" CAIRN_ALL_ENTRIES ".popsection");
