// Runs `burn` below code or a stack that is not where a profiler would look for it.
// Usage: elsewhere WAY
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "common.h"
#include "x86_64/stack_switch.h"

enum { kPage = 4096, kCodeBytes = 2 * kPage, kLongerThanACopy = 6000 };
enum { kStackBytes = 1 << 20, kAll = PROT_READ | PROT_WRITE | PROT_EXEC };

static void* volatile kept;

STEP void burn(void) {
  BURN_MS(200);
  kept = malloc(1234);
}

static char* map(long bytes, int protection) {
  return mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// sub rsp, room; call rdi; so many nops; add rsp, room; ret
static void write_code(char* at, char room, int nops) {
  memcpy(at, (char[]){0x48, 0x83, 0xec, room, 0xff, 0xd7}, 6);
  memset(at + 6, 0x90, nops);
  if (nops > 5) {
    // They are jumped over, so that the time goes to the callee.
    at[6] = (char)0xe9;
    memcpy(at + 7, &(int){nops - 5}, sizeof(int));
  }
  memcpy(at + 6 + nops, (char[]){0x48, 0x83, 0xc4, room, 0xc3}, 5);
}
STEP void run(char* code, void (*callee)(void)) { ((void (*)(void (*)(void)))code)(callee); }

STEP void moment(void) {
  for (int turn = 0; turn < 100000; turn++) result = result + turn;
}

// One view of the memory writes the code, and another runs it, so no event tells of a change.
STEP void rewritten(int nops) {
  const int file = memfd_create("code", 0);
  if (ftruncate(file, kCodeBytes) != 0) exit(1);
  char* writable = mmap(NULL, kCodeBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  char* code = mmap(NULL, kCodeBytes, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
  unsigned round = 0;
  write_code(writable, 8, nops);
  FOR_CPU_MS(400) {
    // An emulator is slow to take writes to code, so only the two sizes are written.
    writable[3] = writable[9 + nops] = 8 + 16 * (++round % 7);
    run(code, moment);
  }
}

// The recorder reads the code only after its one change, which lies too far from the call to copy.
STEP void rewritten_once(void) {
  char* code = map(kCodeBytes, kAll);
  kill(getppid(), SIGSTOP);
  write_code(code, 8, kLongerThanACopy);
  run(code, burn);
  write_code(code, 24, kLongerThanACopy);
  kill(getppid(), SIGCONT);
  usleep(300000);
}

// The size of its frame is known only as it runs, and it leaves by a jump. So only a frame pointer
// leads to its caller.
extern char opaque_start[], opaque_end[];
__asm__(
    ".section .rodata\n"
    "opaque_start: push %rbp; mov %rsp, %rbp\n"
    "  push %rbx; push %rbx; mov %rdx, %rbx; lea 1f(%rip), %rax; jmp *%rax\n"
    "  .fill 32, 1, 0xcc\n"
    "1:test %rbx, %rbx; cmovz %rbx, %rbp; sub %rsi, %rsp; movq $0, (%rsp); call *%rdi\n"
    "  lea 2f(%rip), %rax; jmp *%rax\n"
    "2:xor %edi, %edi; mov $231, %eax; syscall\n"
    "opaque_end:\n"
    ".text\n");

STEP void opaque(long keeps_frame_pointer) {
  char* code = memcpy(map(kPage, kAll), opaque_start, opaque_end - opaque_start);
  ((void (*)(void (*)(void), long, long))code)(burn, 64, keeps_frame_pointer);
}

STEP void in_padding(void) {
  char* code = NULL;
  __asm__(".pushsection .text.padding, \"ax\"; 1: .fill 64, 1, 0xcc; .popsection; lea 1b(%%rip), %0"
          : "=r"(code));
  mprotect((char*)((long)code & -kPage), 2L * kPage, kAll);
  write_code(code, 24, 0);
  run(code, burn);
}

// The new code takes the place of a library whose rules the kernel has learnt.
static char* former_library(void) {
  void* library = dlopen("./plugin.so", RTLD_NOW);
  void (*enter)(void) = dlsym(library, "enter");
  for (int round = 0; round < 5; round++) enter();
  dlclose(library);
  return (char*)((long)enter & -kPage);
}

STEP void moved(void) {
  char* target = former_library();
  char* code = map(kPage, kAll);
  write_code(code, 24, 0);
  run(code, moment);
  run(mremap(code, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, target), burn);
}

// The library stays loaded, and the move comes long after the code's own event.
STEP void moved_over(void) {
  void (*enter)(void) = dlsym(dlopen("./plugin.so", RTLD_NOW), "enter");
  char* code = map(kPage, kAll);
  write_code(code, 24, 0);
  for (int round = 0; round < 7; round++) enter();
  run(mremap(code, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, (long)enter & -kPage), burn);
  // The library's destructors have gone.
  _exit(0);
}

// Generated code and a library take turns at one address, and each time an event says so.
STEP void alternating(void) {
  map(kPage, kAll);
  for (int round = 0; round < 100; round++) {
    void* library = dlopen("./plugin.so", RTLD_NOW);
    char* page = (char*)((long)dlsym(library, "enter") & -kPage);
    BURN_MS(2);
    dlclose(library);
    char* code = mmap(page, kPage, kAll, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    BURN_MS(2);
    munmap(code, kPage);
  }
}

STEP void shared(void) {
  char* target = former_library();
  const int segment = shmget(IPC_PRIVATE, kPage, 0700);
  char* code = shmat(segment, target, SHM_EXEC);
  shmctl(segment, IPC_RMID, NULL);
  write_code(code, 24, 0);
  run(code, burn);
}

// The stacks lie far apart, in no order.
static char* far_stack(void) {
  map(64 << 20, PROT_NONE);
  return map(kStackBytes, PROT_READ | PROT_WRITE) + kStackBytes;
}
static char* stacks[3];
STEP void on_third(void* unused) { burn(); }
STEP void on_second(void* unused) { call_on_linked_stack(on_third, stacks[2], NULL, malloc(16)); }
STEP void on_first(void* unused) { call_on_stack(on_second, stacks[0], NULL); }
STEP void* linked(void* unused) {
  call_on_stack(on_first, stacks[1], NULL);
  return NULL;
}

// Saves its caller in a record on the new stack. There its CFI leads elsewhere, as Wine's does.
void dispatch(void (*function)(void*), void* top);
__asm__(
    ".text\n"
    ".type dispatch, @function\n"
    "dispatch: .cfi_startproc\n"
    "  lea -64(%rsi), %rcx; lea 48(%rcx), %rax; mov %rax, 16(%rcx); movq $1, -8(%rax)\n"
    "  pop (%rcx); .cfi_def_cfa_offset 0\n"
    "  .cfi_escape 0x10, 16, 2, 0x72, 0\n"  // rip = *rcx
    "  mov %rsp, 8(%rcx); .cfi_remember_state\n"
    "  .cfi_escape 0x0f, 3, 0x72, 8, 0x06\n"  // cfa = *(rcx + 8)
    "  mov %rcx, %rsp; .cfi_offset rip, -8\n"
    "  .cfi_escape 0x0f, 3, 0x77, 16, 0x06\n"  // cfa = *(rsp + 16)
    "  call *%rdi\n"
    "  mov %rsp, %rcx; mov 8(%rcx), %rsp; .cfi_restore_state\n"
    "  jmp *(%rcx); .cfi_endproc\n"
    ".size dispatch, . - dispatch\n");

// Its CFI is right throughout. Without a `top` it stays on its stack, and has no record.
void maybe_switch(void (*function)(void*), void* top);
__asm__(
    ".text\n"
    ".type maybe_switch, @function\n"
    "maybe_switch: .cfi_startproc\n"
    "  push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16\n"
    "  test %rsi, %rsi; jz 1f; .cfi_remember_state\n"
    "  lea -16(%rsi), %rbx; mov 8(%rsp), %rax; mov %rax, (%rbx)\n"
    "  lea 16(%rsp), %rax; mov %rax, 8(%rbx); mov %rax, -16(%rbx)\n"
    "  .cfi_escape 0x0f, 3, 0x73, 8, 0x06, 0x10, 16, 2, 0x73, 0\n"  // cfa = rbx[1], rip = rbx[0]
    "  lea -16(%rbx), %rax; mov %rax, %rsp; .cfi_offset rip, -8\n"
    "  .cfi_escape 0x0f, 3, 0x77, 0, 0x06\n"  // cfa = *rsp
    "  call *%rdi\n"
    "  mov (%rsp), %rax; lea -16(%rax), %rsp; .cfi_restore_state\n"
    "  jmp 2f\n"
    "1:call *%rdi\n"
    "2:pop %rbx; .cfi_def_cfa_offset 8\n"
    "  ret; .cfi_endproc\n"
    ".size maybe_switch, . - maybe_switch\n");
STEP void stays(void* unused) { maybe_switch(on_third, NULL); }

// One table entry covers a loop and the helper that it calls.
void with_helper(long rounds);
// As Haskell's code does, it keeps its continuations on a stack that rbp points at.
void own_stack(long rounds, void** stack);
__asm__(
    ".text\n"
    ".type with_helper, @function\n"
    "with_helper: .cfi_startproc\n"
    "  sub $40, %rsp; .cfi_def_cfa_offset 48\n"
    "  movq $0, 32(%rsp)\n"
    "1:call 2f; dec %rdi; jnz 1b\n"
    "  add $40, %rsp; .cfi_remember_state; .cfi_def_cfa_offset 8\n"
    "  ret; .cfi_restore_state\n"
    "2:mov $200, %ecx\n"
    "3:imul %rax, %rax; dec %ecx; jnz 3b\n"
    "  ret; .cfi_endproc\n"
    ".size with_helper, . - with_helper\n"
    ".type own_stack, @function\n"
    "own_stack: .cfi_startproc\n"
    "  push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
    "  sub $64, %rsp; .cfi_def_cfa_offset 80\n"
    "  movq $0, (%rsp); mov %rsi, %rbp; lea 4f(%rip), %rax; mov %rax, (%rbp)\n"
    "  lea continued(%rip), %rax; jmp *%rax\n"
    "4:add $64, %rsp; .cfi_def_cfa_offset 16\n"
    "  pop %rbp; .cfi_def_cfa_offset 8\n"
    "  ret; .cfi_endproc\n"
    ".size own_stack, . - own_stack\n"
    ".type continued, @function\n"
    "continued: imul %rax, %rax; dec %rdi; jnz continued; jmp *(%rbp)\n"
    ".size continued, . - continued\n");

// It maps the code of plugin.so from where the file `archive` has it, as Android's loader does.
STEP void embedded(long image_start, long enter) {
  const int file = open("archive", O_RDONLY);
  const long page = image_start + (enter & -kPage);
  char* code = mmap(NULL, kPage, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, page);
  ((void (*)(void (*)(void)))(code + enter % kPage))(burn);
}

STEP int main(int count, char** words) {
  const char* way = words[1];
  if (!strcmp(way, "rewritten-once")) rewritten_once();
  if (!strcmp(way, "opaque")) opaque(atol(words[2]));
  if (!strcmp(way, "padding")) in_padding();
  if (!strcmp(way, "rewritten")) rewritten(atoi(words[2]));
  if (!strcmp(way, "moved")) moved();
  if (!strcmp(way, "moved_over")) moved_over();
  if (!strcmp(way, "alternating")) alternating();
  if (!strcmp(way, "shared")) shared();
  if (!strcmp(way, "embedded")) embedded(atol(words[2]), strtol(words[3], NULL, 16));
  if (!strcmp(way, "helper")) FOR_CPU_MS(200) with_helper(10000);
  if (!strcmp(way, "own-stack")) FOR_CPU_MS(200) own_stack(1000000, malloc(64));
  if (!strcmp(way, "dispatched")) dispatch(on_third, far_stack());
  if (!strcmp(way, "nested")) maybe_switch(stays, far_stack());
  if (!strcmp(way, "linked")) {
    pthread_t thread;
    for (int i = 0; i < 3; i++) stacks[i] = far_stack();
    pthread_create(&thread, NULL, linked, NULL);
    pthread_join(thread, NULL);
  }
  return 0;
}
