#pragma once

#include <absl/container/btree_set.h>

#include "unwind/module/module_rules.h"

namespace cairn {

// Where the code that has tables leads to code that has none.
struct References {
  absl::btree_set<ModuleAddress> executed;  // Called, jumped to, or run into.
  absl::btree_set<ModuleAddress> pointed_at;
};

// Reads all code that has tables. The code analysis learns of the targets too.
References FindReferencesToGaps(ModuleRules& rules);
// Analyses all code that has no tables, and gives what surely is a function, in address order.
std::vector<ModuleRange> FindFunctionsInGaps(ModuleRules& rules, const References& references);

}  // namespace cairn
