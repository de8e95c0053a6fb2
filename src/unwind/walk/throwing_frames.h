#pragma once

#include "unwind/module/module_rules.h"

// A runtime finishes a throw by overwriting its own frame's saved registers and return address with
// those of the frame that will catch. Its unwind info then leads to a real call, but the wrong one.
namespace cairn {

// Such a function is known by saving the registers that carry the exception.
bool CanInstallContext(const Rule& rule, const Architecture& architecture);

// Whether the call at `call` is still the one that entered the function at `callee`.
bool IsCallerOfThrowingFrame(ModuleRules& caller_rules, ModuleAddress call,
                             ModuleRules& callee_rules, CodePoint callee);

}  // namespace cairn
