#pragma once

#include <linux/audit.h>
#include <ucontext.h>
#include <x86gprintrin.h>

#include <cstdint>

#include "unwind/x86_64/fast_registers.h"

namespace cairn::heap {

// It leaves errno alone, is no cancellation point, and cannot be interposed.
inline long DirectSystemCall(long number, const uint64_t* words) {
  register uint64_t r10 asm("r10") = words[3];
  register uint64_t r8 asm("r8") = words[4];
  register uint64_t r9 asm("r9") = words[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

// For fault_guard.h.
#define CAIRN_LOAD_WORD "movq (%1), %0"
#define CAIRN_LOAD_PAIR "movups (%1), %0"
#define CAIRN_PAIR_REGISTER "=x"
inline auto& PcOf(ucontext_t& context) { return context.uc_mcontext.gregs[REG_RIP]; }

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;

// The kernel's name for the cycle counter, which it uses only if all CPUs agree on it.
inline constexpr char kCycleCounterClockSource[] = "tsc";

// An ordered reading comes after every load before it.
inline uint64_t ReadCycleCounter(bool ordered) {
  if (ordered) __builtin_ia32_lfence();
  return __rdtsc();
}

// Returns once the counter has passed `ticks`, as it has by now.
inline void LeaveTick(uint64_t /*ticks*/) {}

inline void PrefetchToWrite(uint64_t address) { asm("prefetchw (%0)" : : "r"(address)); }

// A call to a hooked function, as the entry stub leaves it on the stack.
struct Call {
  uint64_t hook;  // An index into g_hooks.
  uint64_t arguments[6];
  uint64_t rbx, r12, r13, r14, r15, rbp;
  uint64_t return_address;

  uint64_t fp() const { return rbp; }
  uint64_t second() const { return rbx; }
  // An address inside the call instruction.
  uint64_t CallSite() const { return return_address - 1; }
  uint64_t SpAtEntry() const { return reinterpret_cast<uint64_t>(&return_address); }
  uint64_t SpInCaller() const { return SpAtEntry() + sizeof return_address; }

  // Sets the registers that calls preserve, by DWARF number, and returns the set of the unknown.
  template <typename Word>
  uint32_t CopyRegisters(Word* registers) const {
    registers[CAIRN_FAST_SECOND] = rbx;
    registers[CAIRN_FAST_FP] = rbp;
    registers[12] = r12;
    registers[13] = r13;
    registers[14] = r14;
    registers[15] = r15;
    return ~(1U << CAIRN_FAST_SECOND | 1U << CAIRN_FAST_FP | 1U << CAIRN_FAST_SP | 0xfU << 12);
  }
};

}  // namespace cairn::heap
