// What the programs need to know about aarch64.
#pragma once

#include "capture/bpf/common.h"

// This layout is part of the ptrace interface, so it needs no relocation.
struct user_registers {
  __u64 general[CAIRN_FAST_REGISTERS];  // The last is sp.
  __u64 pc, state;
};

// The context of a perf_event program.
struct bpf_perf_event_data {
  struct user_registers regs;
  __u64 sample_period;
  __u64 addr;
};

#define RED_ZONE_BYTES 0
#define PHYSICAL_PAGE_MASK 0x0000fffffffff000ULL  // Of an entry in a page table.
// The head of a signal frame's record of vector registers, and where the interrupted sp lies from
// it.
#define SIGNAL_FRAME_MARK 0x0000021046508001ULL
#define SIGNAL_FRAME_SP_OFFSET (-32)
#define STATE_32_BIT 0x10

static __always_inline int is_64_bit(const struct user_registers* from) {
  return !(from->state & STATE_32_BIT);
}

static __always_inline __u64 pc_of(const struct user_registers* from) { return from->pc; }
static __always_inline __u64 sp_of(const struct user_registers* from) {
  return from->general[CAIRN_FAST_SP];
}
static __always_inline void set_pc(struct user_registers* in, __u64 pc) { in->pc = pc; }
static __always_inline void set_sp(struct user_registers* in, __u64 sp) {
  in->general[CAIRN_FAST_SP] = sp;
}

// Even pseudo-NMIs are masked until the user's registers are saved.
static __always_inline int is_entering_kernel(const struct user_registers* at, __u64 saved) {
  return 0;
}

// What a call pushes, and the register that it sets instead.
enum { RETURN_ADDRESS_BYTES = 0 };
static __always_inline __u64 link_register(const struct user_registers* from) {
  return from->general[30];
}

// `before` is the eight bytes up to an address. It looks for bl, and for blr in all its forms.
static __always_inline int may_end_in_call(__u64 before) {
  const __u32 last = before >> 32;
  return last >> 26 == 0x25 || (last & 0xfeff0000) == 0xd63f0000;
}

static __always_inline void copy_in_dwarf_order(const struct user_registers* from, __u64* to) {
  __builtin_memcpy(to, from->general, sizeof from->general);
}

// At a function's first instruction, and where it returns.
static __always_inline void copy_call(const struct user_registers* from, __u64* arguments,
                                      __u64* result, __u64* sp) {
#pragma unroll
  for (int i = 0; i < 6; i++) arguments[i] = *(const volatile __u64*)&from->general[i];
  *result = arguments[0], *sp = from->general[CAIRN_FAST_SP];
}

// Go code keeps its running goroutine here.
static __always_inline __u64 go_register(const struct user_registers* from) {
  return from->general[28];
}

// C libraries put a thread's control block at the top of its stack. The kernel notes the pointer
// when a thread starts, and whenever it leaves a CPU.
static __always_inline __u64 thread_pointer(struct task_struct* task) {
  return task->thread.uw.tp_value;
}

// Wine is followed only on x86-64.
static __always_inline __u64 windows_thread_pointer(struct task_struct* task) { return 0; }
enum { WINE_FIRST_FRAME_REGISTER, WINE_SECOND_FRAME_REGISTER, WINE_FRAME_BYTES };

struct pt_regs {
  __u64 regs[31];
  __u64 pstate;
  __u64 orig_x0;
  __s32 syscallno;
} __attribute__((preserve_access_index));

enum { SHMAT = 196, MREMAP = 216, MMAP = 222, MPROTECT = 226, PKEY_MPROTECT = 288 };
enum { FCNTL = 25, FLOCK = 32, FUTEX = 98, EXECVE = 221, EXECVEAT = 281 };

static __always_inline __u64 system_call_number(const struct pt_regs* registers) {
  const __u64 number = (__u32)registers->syscallno;
  const int is_known = number < CAIRN_SYSTEM_CALLS && !(registers->pstate & STATE_32_BIT);
  return is_known ? number : CAIRN_SYSTEM_CALLS - 1;
}

static __always_inline void copy_arguments(const struct pt_regs* from, __u64* to) {
  to[0] = from->orig_x0, to[1] = from->regs[1], to[2] = from->regs[2];
  to[3] = from->regs[3], to[4] = from->regs[4], to[5] = from->regs[5];
}

// The one interpreter that is read here needs none.
static __always_inline void copy_interpreter_registers(const struct user_registers* from,
                                                       __u64* to) {}
