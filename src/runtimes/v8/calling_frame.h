#pragma once

#include <absl/functional/function_ref.h>

#include "binary/image.h"
#include "unwind/rule.h"
#include "unwind/walk/memory.h"

namespace cairn::v8 {

// For a return address in generated code. A JavaScript function has its whole frame whenever it
// calls, so its code need not be read. Absent if the frame pointer leads to no such frame. As with
// any rule that a runtime gives, its source is kNone.
std::optional<Rule> RuleOfCallingFrame(const Registers& registers, const Memory& stack,
                                       absl::FunctionRef<bool(ProcessAddress)> is_code);

// For the builtin that makes the frame of baseline code, and so returns with more on the stack than
// it was called with. Absent for any other place in V8's binary.
std::optional<Rule> RuleInFrameMaker(const Image& image, ModuleAddress pc, bool is_return);

}  // namespace cairn::v8
