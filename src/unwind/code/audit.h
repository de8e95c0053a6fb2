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

// Whether the rule has the return address in its caller's frame. Such a table overlooks that a stub
// pushed it, as glibc's does for the lazy binder on aarch64, and is wrong until it is audited.
bool UnderstatesFrame(const Rule& rule, const Architecture& architecture);

// Holds a function's table against its code, in address order. Where in doubt it says nothing.
// If `derived` is given, it gets the rule of every instruction that was traced.
std::vector<Correction> Audit(ModuleCode& code, RuleTables& tables, ModuleRange function,
                              DerivedRows* derived = nullptr);

}  // namespace cairn::code
