#pragma once

#include <shared_mutex>

#include "unwind/fast/fast_tables.h"

namespace cairn {

// Knows the tables of all fast walkers, for changes that each of them must see. Any thread may
// call it.
class RulePublisher {
 public:
  void Add(FastTables& tables);
  void Remove(FastTables& tables);

  // Audits the function at `address`, and replaces its rules everywhere if they were wrong. The
  // caller holds the binary's code lock.
  void Audit(ModuleRules& rules, ModuleAddress address);
  // The rules are about to be destroyed.
  void Forget(const ModuleRules& rules);

 private:
  std::shared_mutex mutex_;
  std::vector<FastTables*> tables_;
};

}  // namespace cairn
