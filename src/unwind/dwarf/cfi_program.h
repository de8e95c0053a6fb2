#pragma once

#include "unwind/architecture.h"
#include "unwind/dwarf/cfi_entries.h"
#include "unwind/rule_source.h"

namespace cairn {

// Runs an FDE's instructions, and visits the rows that overlap `wanted`. Expressions are left as
// they are. Damage throws an Error, after the rows before it have been visited.
void RunCfiProgram(const Fde& fde, const Architecture& architecture, ModuleRange wanted,
                   RowVisitor visit);

}  // namespace cairn
