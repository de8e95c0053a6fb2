#pragma once

#include "unwind/code/audit.h"

namespace cairn {

// Corrects the table of a function that switches stacks, where a trace of the code cannot follow
// it. swapcontext, and Wine's ways into and out of Unix, are such functions.
std::vector<code::Correction> AuditStackSwitches(const code::ModuleCode& code, RuleTables& tables,
                                                 ModuleRange function);

// Whether the instruction sets sp from a register that does not point into the function's frame.
bool TakesAnotherStack(const Instruction& instruction, const Architecture& architecture);

}  // namespace cairn
