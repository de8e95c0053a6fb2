; Unwind info for x86-64 ELF code that NASM assembles, as `cairn check --syntax nasm` writes it.
;
;   %include "cairn/cfi.inc"
;   blend:
;       cfi_startproc
;       push r12
;       cfi_def_cfa_offset 16
;       cfi_offset 12, -16          ; r12
;       ...
;       cfi_endproc
;
; Each macro does what the GNU assembler's directive of its name does. Registers have their DWARF
; numbers, since other macro packages redefine their names. In any other format they do nothing.

%ifndef CAIRN_CFI_INC
%define CAIRN_CFI_INC

%ifidn __OUTPUT_FORMAT__, elf64

%assign cairn_cfi_places 0

; Labels that start with ..@ do not disturb a function's local ones.
%macro cairn_cfi_place 0
    %assign cairn_cfi_places cairn_cfi_places + 1
..@cairn_cfi_%[cairn_cfi_places]:
%endmacro

; A LEB128 number, signed or not, in five bytes.
%define cairn_cfi_number(n) \
    ((n) & 127) | 128, ((n) >> 7 & 127) | 128, ((n) >> 14 & 127) | 128, ((n) >> 21 & 127) | 128, (n) >> 28 & 127

[section .eh_frame progbits alloc noexec nowrite align=8]
..@cairn_cfi_common:
    dd 20, 0
    db 1, "zR", 0
    db 1, 1, 16      ; The units of code and of data; the return address's column.
    db 1, 0x1b       ; Addresses are 32-bit distances.
    db 0x0c, 7, 8    ; CFA = rsp + 8
    db 0x11, 16, 0x78 ; The return address is at CFA - 8.
    db 0
__SECT__

%macro cfi_startproc 0
    cairn_cfi_place
    %assign cairn_cfi_function cairn_cfi_places
    [section .eh_frame]
..@cairn_cfi_entry_%[cairn_cfi_function]:
    dd ..@cairn_cfi_entry_end_%[cairn_cfi_function] - $ - 4
    dd $ - ..@cairn_cfi_common
    dd ..@cairn_cfi_%[cairn_cfi_function] - $
    dd ..@cairn_cfi_end_%[cairn_cfi_function] - ..@cairn_cfi_%[cairn_cfi_function]
    db 0
    __SECT__
%endmacro

%macro cfi_endproc 0
..@cairn_cfi_end_%[cairn_cfi_function]:
    [section .eh_frame]
    times (..@cairn_cfi_common - $) & 7 db 0
..@cairn_cfi_entry_end_%[cairn_cfi_function]:
    __SECT__
%endmacro

%macro cfi_escape 1+
    %assign %%last cairn_cfi_places
    cairn_cfi_place
    [section .eh_frame]
    db 4
    dd ..@cairn_cfi_%[cairn_cfi_places] - ..@cairn_cfi_%[%%last]
    db %1
    __SECT__
%endmacro

%else

%define cairn_cfi_number(n) 0
%macro cfi_startproc 0
%endmacro
%macro cfi_endproc 0
%endmacro
%macro cfi_escape 1+
%endmacro

%endif

%macro cfi_def_cfa 2
    cfi_escape 0x0c, %1, cairn_cfi_number(%2)
%endmacro
%macro cfi_def_cfa_offset 1
    cfi_escape 0x0e, cairn_cfi_number(%1)
%endmacro
%macro cfi_offset 2
    cfi_escape 0x11, %1, cairn_cfi_number(%2)
%endmacro
%macro cfi_register 2
    cfi_escape 0x09, %1, %2
%endmacro
%macro cfi_restore 1
    cfi_escape 0x06, %1
%endmacro
%macro cfi_undefined 1
    cfi_escape 0x07, %1
%endmacro

%endif
