#pragma once

#include "unwind/code/audit.h"
#include "unwind/module/module_rules.h"

// What the code says where a module's usual rule has failed, or where there is none.
namespace cairn {

// The same rule, counted from sp instead of from a register that is unknown. Absent unless the
// function's frame has a fixed size at that point.
std::optional<Rule> RebasedOnStackPointer(ModuleRules& rules, CodePoint point, const Rule& rule);

// The rule that the returns after `address` imply, whatever the tables say.
std::optional<Rule> RuleFromExitsAlone(ModuleRules& rules, ModuleAddress address);

// The rules of the helper that is entered at `entry`. Empty unless it returns, and runs `inside`.
std::vector<code::Correction> TraceHelper(code::ModuleCode& code, ModuleAddress entry,
                                          ModuleAddress inside);

// Whether the code goes on by jumping to the word that the frame pointer register points at. That
// register is then the pointer of another stack, as in Haskell.
bool ReturnsThroughOwnStack(ModuleRules& rules, ModuleAddress address);

}  // namespace cairn
