// Two routines without unwind info that break the calling convention, as a JavaScript engine's do.
static void done(void) {}

__attribute__((used, noinline)) static void* compile(void) {
  static void (*const table[])(void) = {0, done};
  for (volatile int i = 0; i < 1000000; i++) continue;
  return (void*)table;
}

void lazy_function(void), ending_function(void (*leave)(void)), leave_frame(void);
__asm__(
    ".text\n"
    ".type lazy_function, @function; lazy_function:\n"
    "  lea lazy_prologue(%rip), %rax; call *%rax; ud2\n"
    ".size lazy_function, . - lazy_function\n"
    // One path, never taken here, makes its caller's frame. The other drops the return address, and
    // ends with a jump that looks like a return.
    ".type lazy_prologue, @function; lazy_prologue:\n"
    "  test %rax, %rax; jnz 1f\n"
    "  pop %r8; push %rbp; mov %rsp, %rbp; push %r8; ret\n"
    "1: add $8, %rsp\n"
    "  push %rbp; mov %rsp, %rbp; call compile\n"
    "  mov %rbp, %rsp; pop %rbp; mov 8(%rax), %rcx; push %rcx; ret\n"
    ".size lazy_prologue, . - lazy_prologue\n"
    ".type ending_function, @function; ending_function:\n"
    "  push %rbp; mov %rsp, %rbp; push $0; push $0; jmp *%rdi\n"
    ".size ending_function, . - ending_function\n"
    // It is entered with a frame in place, and takes that down.
    ".type leave_frame, @function; leave_frame:\n"
    "  mov $5000000, %ecx\n"
    "1: dec %ecx; jnz 1b\n"
    "  mov %rbp, %rsp; pop %rbp; pop %r8; lea (%rsp, %rcx, 8), %rsp; push %r8; ret\n"
    ".size leave_frame, . - leave_frame\n");

int main(void) {
  for (int i = 0; i < 100; i++) {
    lazy_function();
    ending_function(leave_frame);
  }
}
