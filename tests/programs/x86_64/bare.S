// Functions without unwind info. Each takes a count and a function, which it calls in mid-work.
        .intel_syntax noprefix
        .text

        .globl  plain_frame
        .type   plain_frame, @function
plain_frame:
        push    r12
        add     rsp, -0x30
        mov     [rsp + 0x18], rbx
        mov     rbx, rdi
        mov     r12, rsi
1:      dec     rbx
        jnz     1b
        call    r12
        mov     rbx, [rsp + 0x18]
        add     rsp, 0x30
        pop     r12
        ret
        .size   plain_frame, . - plain_frame

// rbp looks like a frame pointer, but points at the old stack pointer.
        .globl  spilled_base
        .type   spilled_base, @function
spilled_base:
        push    rbp
        lea     rdx, [rsp]
        sub     rsp, 8
        and     rsp, -64
        mov     [rsp], rdx
        mov     rbp, rsp
        sub     rsp, 0xc0
        xor     edx, edx
1:      dec     rdi
        jnz     1b
        call    rsi
        mov     rsp, [rbp]
        pop     rbp
        ret
        .size   spilled_base, . - spilled_base

// The frame's base waits in a scratch register while a helper runs.
        .globl  scratch_base
        .type   scratch_base, @function
scratch_base:
        mov     r9, rsp
        and     rsp, -32
        sub     rsp, 0x60
        call    count_down
        mov     rsp, r9
        jmp     rsi
        .size   scratch_base, . - scratch_base

        .type   count_down, @function
count_down:
        dec     rdi
        jnz     count_down
        ret
        .size   count_down, . - count_down

// The directives forget some pushes, and so find a copy of the return address, which passes checks.
        .globl  lying
        .type   lying, @function
lying:
        .cfi_startproc
        push    rsi
        .cfi_adjust_cfa_offset 8
        push    rsi
        push    qword ptr [rsp + 16]
        push    qword ptr [rsp]
        push    rdi
        .cfi_adjust_cfa_offset 8
1:      dec     rdi
        jnz     1b
        call    rsi
        add     rsp, 40
        .cfi_def_cfa_offset 8
        ret
        .cfi_endproc
        .size   lying, . - lying

// A function to be copied into memory that no file backs.
        .section .rodata
        .globl  generated_start, generated_end
generated_start:
        push    rbx
        sub     rsp, 0x40
1:      dec     rdi
        jnz     1b
        call    rsi
        add     rsp, 0x40
        pop     rbx
        ret
generated_end:

        .section .note.GNU-stack, "", @progbits
