#pragma once

#include <absl/functional/function_ref.h>

#include "runtimes/reading/build.h"
#include "unwind/rule.h"
#include "unwind/walk/memory.h"

namespace cairn::ruby {

// YJIT's code jumps from one method to the next, so the machine code often shows no way out. But
// all of it runs in the one frame that its entry has pushed. `enters_jit` says whether an address
// follows a call by which Ruby may enter that. Absent if the frame is not of that kind.
std::optional<Rule> RuleOfJitFrame(const Registers& registers, const Memory& stack,
                                   absl::FunctionRef<bool(ProcessAddress)> enters_jit);

// That, for an address in its binary.
bool MayEnterJit(const InterpreterBuild& build, const Image& image, ModuleAddress address);

}  // namespace cairn::ruby
