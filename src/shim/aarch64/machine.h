#pragma once

#include <linux/audit.h>
#include <ucontext.h>

#include <cstdint>

#include "unwind/fast/fast_format.h"

namespace cairn::heap {

// It leaves errno alone, is no cancellation point, and cannot be interposed.
inline long DirectSystemCall(long number, const uint64_t* words) {
  register uint64_t x0 asm("x0") = words[0];
  register uint64_t x1 asm("x1") = words[1];
  register uint64_t x2 asm("x2") = words[2];
  register uint64_t x3 asm("x3") = words[3];
  register uint64_t x4 asm("x4") = words[4];
  register uint64_t x5 asm("x5") = words[5];
  register long x8 asm("x8") = number;
  asm volatile("svc #0"
               : "+r"(x0)
               : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
               : "memory");
  return static_cast<long>(x0);
}

// For fault_guard.h.
#define CAIRN_LOAD_WORD "ldr %0, [%1]"
#define CAIRN_LOAD_PAIR "ldr %q0, [%1]"
#define CAIRN_PAIR_REGISTER "=w"
inline auto& PcOf(ucontext_t& context) { return context.uc_mcontext.pc; }

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_AARCH64;

// The kernel's name for the cycle counter.
inline constexpr char kCycleCounterClockSource[] = "arch_sys_counter";

// An ordered reading comes after every load before it.
inline uint64_t ReadCycleCounter(bool ordered) {
  uint64_t ticks = 0;
  if (ordered) asm volatile("dsb ld\n\tisb" : : : "memory");
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

// Returns once the counter has passed `ticks`. It can tick as slowly as 24 MHz, and what another
// thread does next must not get the same time.
inline void LeaveTick(uint64_t ticks) {
  while (ReadCycleCounter(true) == ticks) continue;
}

inline void PrefetchToWrite(uint64_t address) { asm("prfm pstl1keep, [%0]" : : "r"(address)); }

// A call to a hooked function, as the entry stub leaves it on the stack.
struct Call {
  static constexpr uint32_t kFirstSaved = 19;
  static constexpr uint32_t kLinkRegister = 30;

  uint64_t hook;  // An index into g_hooks.
  uint64_t arguments[6];
  uint64_t padding;
  uint64_t saved[11];  // From x19 to x29.
  uint64_t return_address;

  uint64_t fp() const { return saved[CAIRN_FAST_FP - kFirstSaved]; }
  uint64_t second() const { return return_address; }
  // The address of the call instruction.
  uint64_t CallSite() const { return return_address - sizeof(uint32_t); }
  uint64_t SpAtEntry() const { return reinterpret_cast<uint64_t>(this + 1); }
  uint64_t SpInCaller() const { return SpAtEntry(); }

  // Sets the registers that calls preserve, by DWARF number, and returns the set of the unknown.
  template <typename Word>
  uint32_t CopyRegisters(Word* registers) const {
    static_assert(CAIRN_FAST_REGISTERS == 32 && CAIRN_FAST_SECOND == kLinkRegister);
    for (uint32_t number = kFirstSaved; number < kLinkRegister; ++number) {
      registers[number] = saved[number - kFirstSaved];
    }
    registers[kLinkRegister] = return_address;
    return (1U << kFirstSaved) - 1;
  }
};
static_assert(sizeof(Call) == 160);

}  // namespace cairn::heap
