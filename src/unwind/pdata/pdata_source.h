#pragma once

#include <absl/container/flat_hash_set.h>

#include "binary/pe_image.h"
#include "unwind/pdata/function_rules.h"

namespace cairn::pdata {

// The rules that a PE file's .pdata gives. The image must outlive it.
class PdataSource : public RuleSource {
 public:
  // The code that one entry answers for.
  struct Part {
    ModuleRange range;
    FunctionEntry entry;
    ModuleRange function;  // With the parts of the same function that adjoin it.
  };

  explicit PdataSource(const PeImage& image);

  std::optional<Rule> RuleAt(CodePoint point) override;
  void ForEachRow(ModuleRange range, RowVisitor visit) override;
  std::optional<ModuleRange> FunctionAt(ModuleAddress address) override;
  void ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) override;

  // In address order; none is empty or overlaps another.
  std::span<const Part> PartsIn(ModuleRange range) const;
  // Where the function starts that the address is in, even if it is in a separate part.
  std::optional<ModuleAddress> StartOf(ModuleAddress address) const;

 private:
  // Absent if the entry is damaged.
  std::optional<FunctionRules> RulesOf(const FunctionEntry& entry) const;
  bool IsEntry(ModuleAddress address) const;
  void JoinParts();
  void FindSystemRoutines();
  Rule Adjusted(const Part& part, Rule rule) const;

  const PeImage& image_;
  std::vector<Part> parts_;
  // By their starts: functions in which threads begin, and those that interrupt them.
  absl::flat_hash_set<ModuleAddress> roots_;
  absl::flat_hash_set<ModuleAddress> dispatchers_;
};

}  // namespace cairn::pdata
