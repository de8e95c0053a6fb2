// Functions without unwind info. Each takes a count and a function, which it calls in mid-work.
        .text

        .globl  plain_frame
        .type   plain_frame, %function
plain_frame:
        sub     sp, sp, #48
        stp     x19, x30, [sp, #24]
        mov     x19, x0
1:      subs    x19, x19, #1
        b.ne    1b
        blr     x1
        ldp     x19, x30, [sp, #24]
        add     sp, sp, #48
        ret
        .size   plain_frame, . - plain_frame

// The old stack pointer is kept only in the realigned frame.
        .globl  spilled_base
        .type   spilled_base, %function
spilled_base:
        str     x30, [sp, #-16]!
        mov     x9, sp
        sub     x10, sp, #128
        and     sp, x10, #-64
        str     x9, [sp, #8]
        mov     x9, #0
1:      subs    x0, x0, #1
        b.ne    1b
        blr     x1
        ldr     x9, [sp, #8]
        mov     sp, x9
        ldr     x30, [sp], #16
        ret
        .size   spilled_base, . - spilled_base

// The return address waits in a scratch register while a helper runs.
        .globl  scratch_base
        .type   scratch_base, %function
scratch_base:
        mov     x15, x30
        bl      count_down
        mov     x30, x15
        br      x1
        .size   scratch_base, . - scratch_base

        .type   count_down, %function
count_down:
        subs    x0, x0, #1
        b.ne    count_down
        ret
        .size   count_down, . - count_down

// The directives forget a push, and so find a copy of the return address, which passes checks.
        .globl  lying
        .type   lying, %function
lying:
        .cfi_startproc
        str     x30, [sp, #-16]!
        .cfi_def_cfa_offset 16
        .cfi_offset x30, -16
        str     x30, [sp, #-16]!
1:      subs    x0, x0, #1
        b.ne    1b
        blr     x1
        ldr     x30, [sp], #32
        .cfi_def_cfa_offset 0
        .cfi_restore x30
        ret
        .cfi_endproc
        .size   lying, . - lying

// A function to be copied into memory that no file backs.
        .section .rodata
        .balign 4
        .globl  generated_start, generated_end
generated_start:
        str     x30, [sp, #-80]!
1:      subs    x0, x0, #1
        b.ne    1b
        blr     x1
        ldr     x30, [sp], #80
        ret
generated_end:

        .section .note.GNU-stack, "", %progbits
