#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include "unwind/module/kept_facts.h"
#include "unwind/module/module_tables.h"

namespace cairn {

// The rules that overrule a module's tables. Most come from audits, which compare a function's
// table with its code.
class TableCorrections {
 public:
  TableCorrections(ModuleTables& tables, LazyCode& code, RulePool& pool, KeptFacts& kept)
      : tables_(tables), code_(code), pool_(pool), kept_(kept) {}

  // Audits the function at `address`, unless that was done before. Returns whether it found an
  // error.
  bool Audit(ModuleAddress address);
  bool WasAudited(ModuleRange function) const {
    return audited_.contains(function.start) || kept_.sound_functions.contains(function.start);
  }
  void Set(ModuleRange range, const Rule& rule);

  size_t size() const { return by_end_.size(); }
  // Null where the tables stand.
  const Rule* RuleAt(ModuleAddress address) const;
  void ForEachRow(ModuleRange range, RowVisitor visit) const;

 private:
  struct Row {
    ModuleAddress start;
    const Rule* rule = nullptr;
  };

  ModuleTables& tables_;
  LazyCode& code_;
  RulePool& pool_;
  KeptFacts& kept_;
  absl::flat_hash_set<ModuleAddress> audited_;
  absl::btree_map<ModuleAddress, Row> by_end_;
};

}  // namespace cairn
