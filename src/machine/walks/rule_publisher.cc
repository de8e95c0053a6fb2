#include "machine/walks/rule_publisher.h"

namespace cairn {

void RulePublisher::Add(FastTables& tables) {
  const std::lock_guard lock(mutex_);
  tables_.push_back(&tables);
}

void RulePublisher::Remove(FastTables& tables) {
  const std::lock_guard lock(mutex_);
  std::erase(tables_, &tables);
}

void RulePublisher::Audit(ModuleRules& rules, ModuleAddress address) {
  if (!rules.Audit(address)) return;
  const std::shared_lock lock(mutex_);
  for (FastTables* tables : tables_) tables->PublishCode(rules, address);
}

void RulePublisher::Forget(const ModuleRules& rules) {
  const std::shared_lock lock(mutex_);
  for (FastTables* tables : tables_) tables->Forget(rules);
}

}  // namespace cairn
