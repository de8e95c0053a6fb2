#pragma once

#include <optional>

#include "base/address.h"
#include "base/stack_end.h"
#include "unwind/rule.h"
#include "unwind/walk/memory.h"

namespace cairn {

// A value, or why there is none.
struct Evaluated {
  uint64_t value = 0;
  std::optional<StackEnd> failure;
};

// `cfa` is absent while the CFA itself is being computed.
Evaluated Evaluate(const Formula& formula, const Registers& registers, const Memory& memory,
                   std::optional<uint64_t> cfa);

// The program counter, for expressions that depend on it, as those of PLT stubs do.
struct KnownPc {
  Register number;
  ModuleAddress value;
};

// Rewrites an expression as a plain formula where that is exact, and else leaves it as it is.
Formula Simplify(const Formula& formula, bool is_cfa, std::optional<KnownPc> pc);

// A CFA that is found through a pointer, as in the record that links a stack to its parent. The
// second load counts from the result of the first, and not from its own base.
struct TwoLoads {
  Formula first;
  Formula second;
};
std::optional<TwoLoads> AsTwoLoads(const Formula& cfa);

}  // namespace cairn
