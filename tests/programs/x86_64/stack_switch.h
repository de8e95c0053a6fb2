// Calls a function on another stack, with CFI that leads back to the first.
#pragma once

// Through the frame pointer, as libraries that grow a stack do.
void call_on_stack(void (*function)(void*), void* top, void* argument);
// Through a record that the new stack points at, as OCaml's fibers do.
void call_on_linked_stack(void (*function)(void*), void* top, void* argument, void** record);

__asm__(
    ".text\n"
    ".type call_on_stack, @function\n"
    "call_on_stack: .cfi_startproc\n"
    "  push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
    "  mov %rsp, %rbp; .cfi_def_cfa_register rbp\n"
    "  mov %rsi, %rsp; xchg %rdi, %rdx; call *%rdx\n"
    "  leave; .cfi_def_cfa rsp, 8\n"
    "  ret; .cfi_endproc\n"
    ".size call_on_stack, . - call_on_stack\n"
    ".type call_on_linked_stack, @function\n"
    "call_on_linked_stack: .cfi_startproc\n"
    "  mov %rsp, 8(%rcx); mov %rcx, -16(%rsi); lea -16(%rsi), %rsp\n"
    "  .cfi_remember_state\n"
    // cfa = *(*rsp + 8) + 8
    "  .cfi_escape 0x0f, 8, 0x77, 0, 0x06, 0x23, 8, 0x06, 0x23, 8\n"
    "  xchg %rdi, %rdx; call *%rdx\n"
    "  mov (%rsp), %rcx; mov 8(%rcx), %rsp\n"
    "  .cfi_restore_state\n"
    "  ret; .cfi_endproc\n"
    ".size call_on_linked_stack, . - call_on_linked_stack\n");
