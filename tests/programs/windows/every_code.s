# Functions with every unwind code, and tables that the assembler has no directives for.
  .intel_syntax noprefix
  .text

  .seh_proc near_codes
near_codes:
  push rbp
  .seh_pushreg rbp
  push r12
  .seh_pushreg r12
  sub rsp, 0x108
  .seh_stackalloc 0x108
  lea rbp, [rsp + 0x80]
  .seh_setframe rbp, 0x80
  mov [rsp + 0x40], rsi
  .seh_savereg rsi, 0x40
  movaps [rsp + 0x50], xmm6
  .seh_savexmm xmm6, 0x50
  .seh_endprologue
  sub rsp, rcx
  call near_codes
  movaps xmm6, [rbp - 0x30]
  mov rsi, [rbp - 0x40]
  lea rsp, [rbp + 0x88]
  pop r12
  pop rbp
  ret
  .seh_endproc

  .seh_proc far_codes
far_codes:
  sub rsp, 0x100018
  .seh_stackalloc 0x100018
  mov [rsp + 0x90000], r13
  .seh_savereg r13, 0x90000
  movaps [rsp + 0x100000], xmm7
  .seh_savexmm xmm7, 0x100000
  .seh_endprologue
  nop
  add rsp, 0x100018
  rep ret
  .seh_endproc

  .seh_proc machine_frame
machine_frame:
  .seh_pushframe
  push rbx
  .seh_pushreg rbx
  .seh_endprologue
  nop
  int3
  .seh_endproc

  .seh_proc machine_frame_with_code
machine_frame_with_code:
  .seh_pushframe code
  sub rsp, 0x28
  .seh_stackalloc 0x28
  .seh_endprologue
  nop
  int3
  .seh_endproc

  .globl chained
chained:
  push rbx
  sub rsp, 0x20
  nop
.Lpart:
  mov [rsp + 0x30], rdi
  xor edi, edi
  mov rdi, [rsp + 0x30]
  add rsp, 0x20
  pop rbx
  ret

# Its epilogue ends in a jump that only its table tells from a switch's.
  .globl version_two
version_two:
  push rsi
  sub rsp, 0x20
  call rcx
  add rsp, 0x20
  pop rsi
  jmp rax
.Lend:

  .section .xdata, "dr"
  .balign 4
.Lchained_info:
  .byte 1, 5, 2, 0, 5, 0x32, 1, 0x30
.Lpart_info:
  .byte 0x21, 5, 2, 0, 5, 0x74, 6, 0
  .rva chained, .Lpart, .Lchained_info
.Lversion_two_info:
  .byte 2, 5, 4, 0, 2, 0x06, 3, 0x06, 5, 0x32, 1, 0x60

  .section .pdata, "dr"
  .rva chained, .Lpart, .Lchained_info
  .rva .Lpart, version_two, .Lpart_info
  .rva version_two, .Lend, .Lversion_two_info
