#pragma once

#include <memory>
#include <vector>

#include "unwind/module/lazy_code.h"
#include "unwind/module/rule_pool.h"
#include "unwind/rule_source.h"

namespace cairn {

// What a module's unwind tables state, right or wrong. Where several have a rule, the one that was
// added first counts. A program's entry routine is a root, whatever they say.
class ModuleTables : public RuleTables {
 public:
  ModuleTables(LazyCode& code, RulePool& pool) : code_(code), pool_(pool) {}

  void Add(std::unique_ptr<RuleSource> table) { tables_.push_back(std::move(table)); }
  // Call this after the last Add.
  void SetProgramEntry(ModuleAddress entry);
  // A table in a debug file is otherwise left out until some address needs it.
  void LoadAll();

  // Empty in a library.
  ModuleRange entry_routine() const { return entry_routine_; }
  const std::vector<std::unique_ptr<RuleSource>>& sources() const { return tables_; }

  const Rule* RuleAt(ModuleAddress address) override;
  void ForEachRow(ModuleRange range, RowVisitor visit) override;
  void ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) override;
  std::optional<ModuleRange> FunctionAt(ModuleAddress address);

 private:
  LazyCode& code_;
  RulePool& pool_;
  std::vector<std::unique_ptr<RuleSource>> tables_;
  ModuleRange entry_routine_;
};

// Cuts a range off where the image's code ends. A damaged table can give a function any length, and
// a loop over its bytes would then run for hours.
ModuleRange WithinCode(ModuleRange range, const Image& image);

}  // namespace cairn
