#pragma once

#include <array>
#include <optional>

#include "unwind/code/machine_state.h"

namespace cairn::code {

// The caller's registers, in the symbols of one trace. They are the same at each instruction; only
// where they are kept changes.
struct CallerFrame {
  Value cfa;
  Value return_address;
  std::array<Value, kMaxRegisters> saved;
  // The function undoes its frame by counting, so sp is as good a base as the frame pointer.
  bool fixed_size = false;

  // What `rule` gives in `state`.
  static CallerFrame From(const Rule& rule, const MachineState& state);
};

// The rule that gives `frame` in `state`. Absent if the CFA or return address is out of reach.
std::optional<Rule> RuleFor(const CallerFrame& frame, const MachineState& state);

// Whether a rule describes something other than a plain return, such as a switch of context.
bool LeavesTheFrame(const Rule& rule, const Architecture& architecture);

enum class Agreement : uint8_t { kAgrees, kWrongSavedRegister, kWrongFrame, kCannotTell };

// Whether `rule` gives `frame` in `state`, by whichever route.
Agreement Compare(const Rule& rule, const CallerFrame& frame, const MachineState& state);

}  // namespace cairn::code
