// A thread that is idle, decodes for a while in assembly without unwind info, and is idle again.
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

#include "common.h"

void transform_block(long turns);
__asm__(
    ".text\n.globl transform_block\n.type transform_block, %function\ntransform_block:\n"
#ifdef __x86_64__
    "push %rbx\nsub $64, %rsp\n1: imul %rbx, %rbx\ndec %rdi\njnz 1b\nadd $64, %rsp\npop %rbx\nret\n"
#else
    "stp x29, x30, [sp, #-64]!\nmov x30, #0\n1: subs x0, x0, #1\nb.ne 1b\n"
    "ldp x29, x30, [sp], #64\nret\n"
#endif
    ".size transform_block, .-transform_block\n");

STEP void clear_buffer(void) { BURN_MS(100); /* The hot line. */ }
STEP void read_header(void) { BURN_MS(30); }
STEP void lay_out_page(void) { BURN_MS(150); }

STEP void decode_image(void) {
  clear_buffer();
  FOR_CPU_MS(250) transform_block(100000);
}

STEP void* decoder(void* unused) {
  pthread_setname_np(pthread_self(), "decoder");
  read_header();
  usleep(300 * 1000);
  decode_image();
  usleep(200 * 1000);
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, decoder, NULL);
  lay_out_page();
  return pthread_join(thread, NULL);
}
