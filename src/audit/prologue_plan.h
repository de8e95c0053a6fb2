#pragma once

#include <string>

#include "unwind/module/module_rules.h"
#include "unwind/pdata/unwind_info.h"

namespace cairn {

// The Windows unwind codes that come closest to describing a function.
struct ProloguePlan {
  pdata::UnwindInfo info;
  // What must change in the code before they are all true. Empty if they are.
  std::vector<std::string> obstacles;
  bool finds_caller = true;  // They give the right return address throughout.
};

ProloguePlan PlanPrologue(ModuleRules& rules, ModuleRange function);

}  // namespace cairn
