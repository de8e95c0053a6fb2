// A 32-bit program that needs no 32-bit C library.
static volatile unsigned sum;

__attribute__((noinline)) void burn(void) {
  for (unsigned turn = 0; turn < 30000000; turn++) sum = sum / 3 + turn;
}

void _start(void) {
  burn();
  __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
