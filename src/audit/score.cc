#include "audit/score.h"

#include "audit/elf_check.h"
#include "unwind/code/audit.h"
#include "unwind/module_rules.h"

namespace cairn {
namespace {

using code::Agreement;

Agreement Judge(const Rule& stated, const code::CallerFrame& frame,
                const code::MachineState& state) {
  // From the middle of a function, nothing says how far the frame pointer is from sp.
  const code::Value cfa = code::CallerFrame::From(stated, state).cfa;
  const Architecture& architecture = state.architecture();
  const bool from_entry =
      frame.cfa.Is(code::Value::Initial(architecture.sp) + architecture.entry_rule.cfa.offset);
  if (!from_entry && !cfa.IsNear(frame.cfa)) return Agreement::kCannotTell;
  return code::Compare(stated, frame, state);
}

}  // namespace

Score ScoreCodeAnalysis(const std::string& path) {
  const std::unique_ptr<ElfImage> image = OpenCheckableElf(path);
  const auto no_debug_file = [] { return nullptr; };
  ModuleRules tables(*image, SourceList::Parse("cfi"), no_debug_file);
  code::DerivedRows stated;
  tables.ForEachTableRow(image->CodeExtent(), [&](ModuleRange row, const Rule& rule) {
    stated.Set(row.Within({row.start, row.start + image->CodeAt(row.start).size()}), rule);
  });

  absl::flat_hash_map<ModuleAddress, Agreement> verdicts;
  ModuleRules blind(*image, SourceList::Parse("code"), no_debug_file);
  blind.DerivedRules().AnalyseAll(
      [&](const code::Trace::Step& step, const code::CallerFrame& frame) {
        const ModuleAddress address = step.instruction.range.start;
        if (const Rule* rule = stated.RuleAt(address))
          verdicts[address] = Judge(*rule, frame, step.state);
      });

  Score score;
  tables.ForEachTableFunction(image->CodeExtent(), [&](ModuleRange function) {
    std::vector<ModuleAddress> wrong;
    for (ModuleAddress at = function.start; at < function.end;) {
      const std::optional<Instruction> instruction = blind.Code().Decode(at);
      if (!instruction) break;
      const Rule* rule = stated.RuleAt(at);
      const auto verdict = verdicts.find(at);
      at = instruction->range.end;
      if (instruction->is_padding || rule == nullptr) continue;
      if (code::LeavesTheFrame(*rule, blind.architecture())) {
        ++score.left_out;
      } else if (verdict == verdicts.end() || verdict->second == Agreement::kCannotTell) {
        ++score.unanswered;
      } else if (verdict->second == Agreement::kAgrees) {
        ++score.right;
      } else {
        wrong.push_back(instruction->range.start);
      }
    }
    if (wrong.empty()) return;
    for (const code::Correction& correction : code::Audit(tables.Code(), tables, function)) {
      score.cfi_wrong += std::erase(wrong, correction.instruction.start);
    }
    score.wrong.insert(score.wrong.end(), wrong.begin(), wrong.end());
  });
  return score;
}

}  // namespace cairn
