#pragma once

#include "unwind/code/audit.h"

namespace cairn {

// Corrects a table at the calls of a function that switches stacks, where a trace of the code
// cannot follow it. Wine's ways into and out of Unix are such functions, and so is the end of a
// fiber that makecontext made.
std::vector<code::Correction> AuditStackSwitches(const code::ModuleCode& code, RuleTables& tables,
                                                 ModuleRange function);

}  // namespace cairn
