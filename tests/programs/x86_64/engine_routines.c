// Usage: engine_routines [NAME [generated]]
// Routines without unwind info that break the calling convention, as a JavaScript engine's do.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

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
    ".size leave_frame, . - leave_frame\n"
    // These two have no frame. The first keeps its return address on the heap.
    ".type hook, @function; hook:\n"
    "  pop %rax; mov %rax, (%rdi); mov %rbx, 8(%rdi); mov %rdi, %rbx; call *%rsi\n"
    "  mov %rbx, %rdi; mov 8(%rdi), %rbx; push (%rdi); ret\n"
    ".size hook, . - hook\n"
    // The second keeps it in a register, and would take its caller's frame down on an error.
    ".type scratch, @function; scratch:\n"
    "  pop %r8; mov $2000000, %ecx\n"
    "1: dec %ecx; jnz 1b\n"
    "  test %rdi, %rdi; jz 2f; jmp *%r8\n"
    "2: mov %rbp, %rsp; pop %rbp; .skip 5, 0x90; jmp *%rsi\n"
    ".size scratch, . - scratch\n"
    // The same, but that it goes on to make a frame of its own.
    ".type late, @function; late:\n"
    "  pop %r8; mov $2000000, %ecx\n"
    "1: dec %ecx; jnz 1b\n"
    "  test %rdi, %rdi; jz 2f; push %rbp; mov %rsp, %rbp; pop %rbp; jmp *%r8\n"
    "2: mov %rbp, %rsp; pop %rbp; .skip 5, 0x90; jmp *%rsi\n"
    ".size late, . - late\n"
    // This one does so after a call.
    ".type late_call, @function; late_call:\n"
    "  push %rdi; call *%rsi; pop %rdi; pop %r8\n"
    "  test %rdi, %rdi; jz 2f; push %rbp; mov %rsp, %rbp; pop %rbp; jmp *%r8\n"
    "2: mov %rbp, %rsp; pop %rbp; .skip 5, 0x90; jmp *%rsi\n"
    ".size late_call, . - late_call\n"
    // Its return looks like a tail call.
    ".type jumps_back, @function; jumps_back:\n"
    "  mov $2000000, %ecx\n"
    "1: dec %ecx; jnz 1b\n"
    "  pop %r8; jmp *%r8\n"
    ".size jumps_back, . - jumps_back\n"
    // Its first way out, never taken, would leave its caller too.
    ".type bails_out, @function; bails_out:\n"
    "  mov $2000000, %ecx\n"
    "1: dec %ecx; jnz 1b\n"
    "  test %rdi, %rdi; jnz 2f; leave; ret\n"
    "2: ret\n"
    ".size bails_out, . - bails_out\n"
    // Its helper keeps its return address in its caller's frame, as those of PCRE2's JIT do.
    ".type lends_slot, @function; lends_slot:\n"
    "  sub $24, %rsp; mov $500000, %ecx\n"
    "1: movq $0, (%rsp); call 2f; dec %ecx; jnz 1b\n"
    "  add $24, %rsp; ret\n"
    "2: pop (%rsp); imul %rdx, %rdx; mov (%rsp), %rax; push %rax; ret\n"
    ".size lends_slot, . - lends_slot\n"
    ".skip 64, 0xcc\n");

typedef void Frameless(void* memory, void* (*work)(void));
Frameless hook, scratch, late, late_call, jumps_back, bails_out, lends_slot;
#define NAMED(name) {#name, name}
static const struct {
  const char* name;
  Frameless* code;
} kRoutines[] = {NAMED(hook),       NAMED(scratch),   NAMED(late),      NAMED(late_call),
                 NAMED(jumps_back), NAMED(bails_out), NAMED(lends_slot)};

__attribute__((noipa, optimize("no-omit-frame-pointer"))) static void middle(Frameless* routine) {
  void* memory = malloc(16);
  for (int i = 0; i < 150; i++) routine(memory, compile);
  free(memory);
}

__attribute__((noipa, optimize("no-omit-frame-pointer"))) static int outer(Frameless* routine) {
  middle(routine);
  return 0;
}

int main(int count, char** words) {
  Frameless* routine = 0;
  for (size_t i = 0; count > 1 && i < sizeof kRoutines / sizeof *kRoutines; i++) {
    if (strcmp(words[1], kRoutines[i].name) == 0) routine = kRoutines[i].code;
  }
  if (count > 2) {
    char* page =
        mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(page, 0xcc, 4096);
    routine = memcpy(page + 64, routine, 64);
  }
  if (count > 1) exit(outer(routine));
  for (int i = 0; i < 100; i++) {
    lazy_function();
    ending_function(leave_frame);
  }
}
