#include "audit/references.h"

#include "unwind/code/code_source.h"

namespace cairn {
namespace {

// Tables of constants can decode by chance, but are not called, or set off by padding.
bool StandsLikeAFunction(ModuleRules& rules, ModuleRange range) {
  constexpr uint64_t kAlignment = 16;
  if (rules.Code().entries().contains(range.start)) return true;
  const code::DerivedRows& rows = rules.DerivedRules().rows();
  const auto is_code = [&](ModuleAddress at) {
    return rows.Covers(at) || rules.TableFunctionAt(at);
  };
  if (range.start.value % kAlignment != 0 && !rules.TableFunctionAt(range.start - 1) &&
      !rules.Code().IsPointedAt(range.start)) {
    return false;
  }
  const std::optional<Instruction> next = rules.Code().Decode(range.end);
  const Bytes after = rules.image().CodeAt(range.end);
  return after.empty() || after[0] == 0 || (next && next->is_padding) ||
         rules.TableFunctionAt(range.end) ||
         (range.end.value % kAlignment == 0 && is_code(range.end));
}

}  // namespace

References FindReferencesToGaps(ModuleRules& rules) {
  References found;
  code::ModuleCode& code = rules.Code();
  rules.tables().ForEachFunction(rules.image().CodeExtent(), [&](ModuleRange function) {
    for (ModuleAddress at = function.start; at < function.end;) {
      const std::optional<Instruction> instruction = code.Decode(at);
      if (!instruction) return;
      at = instruction->range.end;
      code.NoteTargetsOf(*instruction);
      const bool direct = instruction->flow == Flow::kCall || instruction->JumpsDirectly();
      if (direct && !function.Contains(instruction->target))
        found.executed.insert(instruction->target);
      if (instruction->flow == Flow::kNext && !instruction->is_padding) {
        if (at == function.end) found.executed.insert(at);
        if (!rules.image().CodeAt(instruction->reference).empty())
          found.pointed_at.insert(instruction->reference);
      }
    }
  });
  absl::erase_if(found.executed, [&](ModuleAddress address) {
    return rules.image().CodeAt(address).empty() || rules.TableFunctionAt(address);
  });
  return found;
}

std::vector<ModuleRange> FindFunctionsInGaps(ModuleRules& rules, const References& references) {
  code::CodeSource& derived = rules.DerivedRules();
  derived.AnalyseAll();
  for (const ModuleAddress address : references.executed) derived.RuleAt({address});
  std::vector<ModuleRange> functions;
  derived.ForEachFunction(rules.image().CodeExtent(), [&](ModuleRange function) {
    const auto executed = references.executed.lower_bound(function.start);
    if ((derived.functions().at(function.start).surely_code &&
         StandsLikeAFunction(rules, function)) ||
        (executed != references.executed.end() && function.Contains(*executed))) {
      functions.push_back(function);
    }
  });
  return functions;
}

}  // namespace cairn
