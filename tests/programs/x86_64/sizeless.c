// A label without a size, as assembly often has, lies just before a function that has no symbol.
__asm__(
    ".text\n"
    ".globl bystander\n"
    ".type bystander, @function\n"
    "bystander: ret\n"
    ".Lnameless:\n"
    ".cfi_startproc\n"
    "  mov $400000000, %ecx\n"
    "1: dec %ecx\n"
    "  jnz 1b\n"
    "  ret\n"
    ".cfi_endproc\n");

int main(void) {
  __asm__ volatile("call .Lnameless" : : : "rcx", "memory");
  return 0;
}
