#pragma once

#include <vector>

#include "unwind/code/derived_rows.h"
#include "unwind/code/module_code.h"

// Most functions of a program that keeps frame pointers have one of two shapes: they never touch
// the stack, or they first push the frame pointer and set it, and pop it last. Following the jumps
// of such a function gives its rules in a twentieth of the time that a Trace takes, and needs no
// sweep of the code around it. This is for processors whose calls push the return address.
namespace cairn::code {

enum class FramePhase : uint8_t {
  kUnseen,
  kBare,    // The return address is at the top of the stack.
  kPushed,  // The caller's frame pointer is on top of that.
  kFramed,  // The frame pointer points there.
  kLeft,    // Bare again, on the way out.
};

struct SimpleFunction {
  struct Run {
    ModuleRange range;
    FramePhase phase = FramePhase::kUnseen;
  };

  std::vector<Run> runs;
  ModuleAddress end;
  // It returns, or jumps to a function's entry, as it would if its first phase is the true one.
  bool has_exit = false;
  bool has_switch = false;  // A computed jump inside its frame.
  // It leads to this code, which is known to have the same frame. Zero if it does not.
  ModuleAddress joins;
};

// Follows the code from `start`, where it is in the phase `first`, and never out of the
// range. Absent if it does anything else with the stack, or contradicts a known rule.
std::optional<SimpleFunction> FollowSimpleFunction(const ModuleCode& code, ModuleAddress start,
                                                   ModuleRange range, FramePhase first,
                                                   const DerivedRows& known);

Rule RuleOfPhase(FramePhase phase, const Architecture& architecture);

}  // namespace cairn::code
