/* The built shim, as bytes of the recorder. */
        .section .rodata
        .globl  cairn_shim_image_start, cairn_shim_image_end
cairn_shim_image_start:
        .incbin "libcairn_shim.so"
cairn_shim_image_end:

        .section .note.GNU-stack, "", %progbits
