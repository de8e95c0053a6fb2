#pragma once

#include <absl/functional/function_ref.h>

#include "unwind/rule.h"
#include "unwind/walk/memory.h"

namespace cairn::ruby {

// YJIT's code jumps from one method to the next, so the machine code often shows no way out. But
// all of it runs in the one frame that its entry has pushed. `returns_to_ruby` says whether an
// address follows an indirect call in the interpreter. Absent if the frame is not of that kind.
std::optional<Rule> RuleOfJitFrame(const Registers& registers, const Memory& stack,
                                   absl::FunctionRef<bool(ProcessAddress)> returns_to_ruby);

}  // namespace cairn::ruby
