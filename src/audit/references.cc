#include "audit/references.h"

#include "unwind/code/module_code.h"

namespace cairn {

References FindReferencesToGaps(ModuleRules& rules) {
  References found;
  code::ModuleCode& code = rules.Code();
  rules.ForEachTableFunction(rules.image().CodeExtent(), [&](ModuleRange function) {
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

}  // namespace cairn
