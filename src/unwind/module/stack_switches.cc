#include "unwind/module/stack_switches.h"

#include <algorithm>

namespace cairn {
namespace {

// The effect of an instruction that only copies one register to another.
std::optional<Effect> PlainCopy(const Instruction& instruction) {
  const bool copies = instruction.effects.size() == 1 &&
                      instruction.effects[0].kind == Effect::Kind::kCopy &&
                      instruction.effects[0].offset == 0;
  return copies ? std::optional(instruction.effects[0]) : std::nullopt;
}

Rule Rebased(Rule rule, Register from, Register to) {
  const auto rebase = [&](Formula& formula) {
    if (!formula.IsExpression() && formula.base == from) formula.base = to;
  };
  rebase(rule.cfa);
  rebase(rule.return_address);
  for (auto& [number, formula] : rule.saved) rebase(formula);
  rule.source = FrameSource::kCodeOverCfi;
  return rule;
}

}  // namespace

bool TakesAnotherStack(const Instruction& instruction, const Architecture& architecture) {
  const std::optional<Effect> copy = PlainCopy(instruction);
  return copy && copy->target == architecture.sp && copy->base != architecture.sp &&
         copy->base != architecture.fp;
}

std::vector<code::Correction> AuditStackSwitches(const code::ModuleCode& code, RuleTables& tables,
                                                 ModuleRange function) {
  constexpr uint64_t kMaxBytes = 1024;
  const Architecture& architecture = code.architecture();
  std::vector<Instruction> all;
  for (ModuleAddress at = function.start; at < function.end && function.size() <= kMaxBytes;
       at = all.back().range.end) {
    std::optional<Instruction> instruction = code.Decode(at);
    if (!instruction) return {};
    all.push_back(*std::move(instruction));
  }
  const bool returns = std::ranges::count(all, Flow::kReturn, &Instruction::flow) > 0;
  std::vector<code::Correction> corrections;
  for (size_t i = 1; i < all.size(); ++i) {
    const Rule* rule = all[i].IsCall() ? tables.RuleAt(all[i].range.start) : nullptr;
    if (rule == nullptr || rule->IsRoot() || rule->cfa.IsExpression()) continue;
    const Register base = rule->cfa.base;
    const std::optional<Effect> after = i + 1 < all.size() ? PlainCopy(all[i + 1]) : std::nullopt;
    if (base == architecture.sp) {
      // It leaves its stack for good, so nothing is above the call.
      if (!returns && TakesAnotherStack(all[i - 1], architecture) && i + 1 == all.size()) {
        corrections.push_back({all[i].range, Rule{.source = rule->source}});
      }
    } else if ((architecture.callee_saved & Bit(base)) == 0 && after && after->target == base &&
               after->base == architecture.sp) {
      // The table relies on a register that the call destroys, and that the code takes from sp
      // again.
      const Rule rebased = Rebased(*rule, base, architecture.sp);
      corrections.push_back({all[i].range, rebased});
      corrections.push_back({all[i + 1].range, rebased});
    }
  }
  return corrections;
}

}  // namespace cairn
