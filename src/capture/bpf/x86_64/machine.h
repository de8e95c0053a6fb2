// What the programs need to know about x86-64.
#pragma once

#include "capture/bpf/common.h"
#include "capture/bpf/x86_64/entry_code.h"

// This layout is part of the ptrace interface, so it needs no relocation.
struct user_registers {
  __u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
  __u64 system_call, rip, cs, flags, rsp, ss;
};

// The context of a perf_event program.
struct bpf_perf_event_data {
  struct user_registers regs;
  __u64 sample_period;
  __u64 addr;
};

#define RED_ZONE_BYTES 128
#define PHYSICAL_PAGE_MASK 0x000ffffffffff000ULL  // Of an entry in a page table.
// The segment selectors in a signal frame, and where the interrupted sp lies from them.
#define SIGNAL_FRAME_MARK 0x002b000000000033ULL
#define SIGNAL_FRAME_SP_OFFSET (-24)

static __always_inline int is_64_bit(const struct user_registers* from) {
  return (from->cs & 0xffff) == 0x33;
}

static __always_inline __u64 pc_of(const struct user_registers* from) { return from->rip; }
static __always_inline __u64 sp_of(const struct user_registers* from) { return from->rsp; }
static __always_inline void set_pc(struct user_registers* in, __u64 pc) { in->rip = pc; }
static __always_inline void set_sp(struct user_registers* in, __u64 sp) { in->rsp = sp; }

static __always_inline int is_entering_kernel(const struct user_registers* at, __u64 saved) {
  return cairn_is_entering_kernel(at->cs, at->rsp, saved);
}

// What a call pushes, and the register that it sets instead.
enum { RETURN_ADDRESS_BYTES = 8 };
static __always_inline __u64 link_register(const struct user_registers* from) { return 0; }

// `before` is the eight bytes up to an address. An indirect call is 0xff and a byte with 2 in its
// middle bits, and has from 2 to 7 bytes.
static __always_inline int may_end_in_call(__u64 before) {
  int found = (__u8)(before >> 24) == 0xe8;
#pragma unroll
  for (int bytes = 2; bytes <= 7; bytes++) found |= (before >> (64 - 8 * bytes) & 0x38ff) == 0x10ff;
  return found;
}

static __always_inline void copy_in_dwarf_order(const struct user_registers* from, __u64* to) {
  to[0] = from->rax, to[1] = from->rdx, to[2] = from->rcx, to[3] = from->rbx;
  to[4] = from->rsi, to[5] = from->rdi, to[6] = from->rbp, to[7] = from->rsp;
  to[8] = from->r8, to[9] = from->r9, to[10] = from->r10, to[11] = from->r11;
  to[12] = from->r12, to[13] = from->r13, to[14] = from->r14, to[15] = from->r15;
}

// At a function's first instruction, and where it returns.
static __always_inline void copy_call(const struct user_registers* from, __u64* arguments,
                                      __u64* result, __u64* sp) {
  arguments[0] = from->rdi, arguments[1] = from->rsi, arguments[2] = from->rdx;
  arguments[3] = from->rcx, arguments[4] = from->r8, arguments[5] = from->r9;
  *result = from->rax, *sp = from->rsp;
}

// Go code keeps its running goroutine here.
static __always_inline __u64 go_register(const struct user_registers* from) { return from->r14; }

// In the order of cairn_reading's.
static __always_inline void copy_interpreter_registers(const struct user_registers* from,
                                                       __u64* to) {
  to[0] = from->rip, to[1] = from->rdi, to[2] = from->r12, to[3] = from->r13, to[4] = from->r15;
}

// C libraries put a thread's control block at the top of its stack.
static __always_inline __u64 thread_pointer(struct task_struct* task) {
  return task->thread.fsbase;
}

static __always_inline __u64 windows_thread_pointer(struct task_struct* task) {
  return task->thread.gsbase;
}

// While Wine switches stacks, it points into the saved registers with rcx, and then with rbp.
enum { WINE_FIRST_FRAME_REGISTER = 2, WINE_SECOND_FRAME_REGISTER = 6, WINE_FRAME_BYTES = 256 };

struct pt_regs {
  unsigned long di, si, dx, r10, r8, r9;
  unsigned long orig_ax;
  unsigned long cs;
} __attribute__((preserve_access_index));

enum { MMAP = 9, MPROTECT = 10, MREMAP = 25, SHMAT = 30, PKEY_MPROTECT = 329 };
enum { FCNTL = 72, FLOCK = 73, FUTEX = 202, EXECVE = 59, EXECVEAT = 322 };

static __always_inline __u64 system_call_number(const struct pt_regs* registers) {
  const __u64 number = registers->orig_ax;
  const int is_known = number < CAIRN_SYSTEM_CALLS && (registers->cs & 0xffff) == 0x33;
  return is_known ? number : CAIRN_SYSTEM_CALLS - 1;
}

static __always_inline void copy_arguments(const struct pt_regs* from, __u64* to) {
  to[0] = from->di, to[1] = from->si, to[2] = from->dx;
  to[3] = from->r10, to[4] = from->r8, to[5] = from->r9;
}
