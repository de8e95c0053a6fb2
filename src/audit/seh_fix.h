#pragma once

#include "audit/finding.h"
#include "unwind/module/module_rules.h"

namespace cairn {

// Fills in the fix for MASM, GNU as and NASM. The directives are those of GNU as.
void AddSehFix(Finding& finding, ModuleRules& rules);

}  // namespace cairn
