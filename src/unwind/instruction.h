#pragma once

#include <absl/container/inlined_vector.h>

#include "base/address.h"
#include "unwind/registers.h"

namespace cairn {

inline constexpr Register kNoRegister = 0xfe;

enum class Flow : uint8_t {
  kNext,
  kCall,
  kIndirectCall,
  kJump,
  kBranch,
  kIndirectJump,
  kReturn,
  kTrap,
};

// One step of what an instruction does to whole registers and to memory.
struct Effect {
  enum class Kind : uint8_t {
    kCopy,      // target = base + offset
    kConstant,  // target = offset
    kAdd,       // target += base
    kSubtract,  // target -= base
    kLoad,      // target = *(base + offset)
    kStore,     // *(base + offset) = target, or `size` bytes of something else
    kCompare,   // flags = target - base
  };

  Kind kind;
  Register target = kNoRegister;
  Register base = kNoRegister;
  uint8_t size = sizeof(uint64_t);
  int64_t offset = 0;

  bool operator==(const Effect&) const = default;
};

// What unwinding needs to know about an instruction, on any architecture.
struct Instruction {
  enum class Condition : uint8_t { kOther, kEqual, kNotEqual };

  ModuleRange range;
  Flow flow = Flow::kNext;
  Condition condition = Condition::kOther;
  bool is_padding = false;
  bool is_system_call = false;
  Register jumps_through = kNoRegister;  // For an indirect jump to a register's value.
  // Where a direct jump or call leads. For an indirect one, the fixed word that it reads, if any.
  ModuleAddress target;
  // A fixed address that the instruction computes or reads, if any.
  ModuleAddress reference;
  absl::InlinedVector<Effect, 3> effects;
  RegisterSet clobbered = 0;  // Written after the effects, with something that is not tracked.

  bool IsCall() const { return flow == Flow::kCall || flow == Flow::kIndirectCall; }
  bool FallsThrough() const { return flow == Flow::kNext || flow == Flow::kBranch || IsCall(); }
  bool JumpsDirectly() const { return flow == Flow::kJump || flow == Flow::kBranch; }
  // What a call's callee does is not counted.
  bool Writes(Register number) const {
    for (const Effect& effect : effects) {
      if (effect.target == number && effect.kind < Effect::Kind::kStore) return true;
    }
    return (clobbered & Bit(number)) != 0;
  }
  bool operator==(const Instruction&) const = default;
};

}  // namespace cairn
