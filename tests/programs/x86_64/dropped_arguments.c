// Functions that drop arguments from the stack as they leave, as a JavaScript engine's do. They
// have no unwind info, and are far enough apart to be analysed one at a time. The program never
// runs.
__asm__(
    ".text\n"
    ".type dropper, @function; dropper:\n"
    "  jmp *%rdi\n"
    "case_of_dropper:\n"
    "  test %rsi, %rsi; jz 1f\n"
    "  ret $16\n"
    "1: mov (%rsp), %r10; add $16, %rsp; mov %r10, (%rsp)\n"
    "  jmp tail\n"
    ".size dropper, . - dropper\n"
    // Its paths meet at different depths, and it then gives up its frame pointer.
    ".type uneven, @function; uneven:\n"
    "  push %rbp; mov %rsp, %rbp; test %rsi, %rsi; jz 1f\n"
    "  push %rax\n"
    "1: mov (%rbp), %rbp\n"
    "way_out: add $16, %rsp; jmp tail\n"
    ".size uneven, . - uneven\n"
    ".skip 0x10000, 0xcc\n"
    ".type tail, @function; tail:\n"
    "  push %rbp; mov %rsp, %rbp\n"
    "  lea 8(%rbp, %rax, 8), %r15; call *%rbx\n"
    "  leave; pop %rcx; lea 8(%r15), %rsp; push %rcx; ret\n"
    ".size tail, . - tail\n");

int main(void) { return 0; }
