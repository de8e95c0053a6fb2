#include "audit/score.h"

#include "audit/elf_check.h"
#include "unwind/code/audit.h"
#include "unwind/module/module_rules.h"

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
  ModuleRules stating(*image, SourceList::Parse("cfi"), no_debug_file);
  code::DerivedRows stated;
  stating.tables().ForEachRow(image->CodeExtent(), [&](ModuleRange row, const Rule& rule) {
    if (!image->CodeAt(row.start).empty()) stated.Set(WithinCode(row, *image), rule);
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
  stating.tables().ForEachFunction(image->CodeExtent(), [&](ModuleRange function) {
    std::optional<std::vector<code::Correction>> corrections;
    const auto cfi_is_wrong = [&](ModuleRange instruction) {
      if (!corrections) corrections = code::Audit(stating.Code(), stating.tables(), function);
      return std::ranges::count(*corrections, instruction, &code::Correction::instruction) > 0;
    };
    const uint64_t* previous = nullptr;
    const auto count = [&](uint64_t& total, std::vector<Score::Stretch>* stretches,
                           ModuleAddress at) {
      ++total;
      if (std::exchange(previous, &total) != &total && stretches != nullptr)
        stretches->push_back({at});
      if (stretches != nullptr) ++stretches->back().instructions;
    };
    for (ModuleAddress next = function.start; next < function.end;) {
      const std::optional<Instruction> instruction = blind.Code().Decode(next);
      if (!instruction) break;
      const ModuleAddress at = std::exchange(next, instruction->range.end);
      const Rule* rule = stated.RuleAt(at);
      const auto verdict = verdicts.find(at);
      if (instruction->is_padding || rule == nullptr) continue;
      if (code::LeavesTheFrame(*rule, blind.architecture())) {
        ++score.left_out;
      } else if (verdict == verdicts.end() || verdict->second == Agreement::kCannotTell) {
        count(score.unanswered, &score.unanswered_stretches, at);
      } else if (verdict->second == Agreement::kAgrees) {
        count(score.right, nullptr, at);
      } else if (cfi_is_wrong(instruction->range)) {
        ++score.cfi_wrong;
      } else {
        count(score.wrong, &score.wrong_stretches, at);
      }
    }
  });
  for (auto* stretches : {&score.wrong_stretches, &score.unanswered_stretches}) {
    std::ranges::stable_sort(*stretches, std::greater(), &Score::Stretch::instructions);
  }
  return score;
}

}  // namespace cairn
