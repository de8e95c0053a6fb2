#pragma once

#include <vector>

#include "unwind/code/code_source.h"

namespace cairn::code {

// An instruction at which a table's rule is surely wrong.
struct Correction {
  ModuleRange instruction;
  Rule rule;
  bool frame_is_wrong = true;  // Else only a saved register is.
};

// Holds a function's table against its code, in address order. Where in doubt it says nothing.
// If `derived` is given, it gets the rule of every instruction that was traced.
std::vector<Correction> Audit(ModuleCode& code, RuleTables& tables, ModuleRange function,
                              DerivedRows* derived = nullptr);

}  // namespace cairn::code
