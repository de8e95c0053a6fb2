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

// The instruction that runs before all[at]: the one above it, or else the first jump to it.
std::optional<size_t> Predecessor(std::span<const Instruction> all, size_t at) {
  if (at > 0 && all[at - 1].FallsThrough()) return at - 1;
  for (size_t i = 0; i < at; ++i) {
    if (all[i].JumpsDirectly() && all[i].target == all[at].range.start) return i;
  }
  return std::nullopt;
}

// The register that all[at] pushes, if a `ret` then takes that word for its address.
std::optional<Register> PushedReturn(std::span<const Instruction> all, size_t at, Register sp) {
  const auto store = std::ranges::find(all[at].effects, Effect::Kind::kStore, &Effect::kind);
  if (store == all[at].effects.end() || store->base != sp || !all[at].Writes(sp))
    return std::nullopt;
  const auto end = std::ranges::find_if(all.subspan(at + 1), [&](const Instruction& next) {
    return next.flow != Flow::kNext || next.Writes(sp);
  });
  return end != all.end() && end->flow == Flow::kReturn ? std::optional(store->target)
                                                        : std::nullopt;
}

// swapcontext and its like load sp and the other registers from a saved context, and push the
// address to resume at last. Until then, the caller is in that context, and not on top of the
// stack.
std::vector<code::Correction> AuditResume(std::span<const Instruction> all, size_t push,
                                          RuleTables& tables, const Architecture& architecture) {
  const std::optional<Register> address = PushedReturn(all, push, architecture.sp);
  if (!address || all[push].IsCall()) return {};
  Rule rule{.source = FrameSource::kCodeOverCfi};
  std::vector<size_t> path = {push};
  while (rule.Find(architecture.sp) == nullptr) {
    const std::optional<size_t> at = Predecessor(all, path.back());
    if (!at || all[*at].IsCall()) return {};
    path.push_back(*at);
    for (const Effect& load : all[*at].effects) {
      if (load.kind != Effect::Kind::kLoad) continue;
      if (!rule.cfa.defined() && load.target == address) {
        rule.cfa = Formula::Value(load.base);
        rule.return_address = Formula::Load(kCfa, load.offset);
      } else if (rule.cfa == Formula::Value(load.base) && rule.Find(load.target) == nullptr) {
        rule.Save(load.target, Formula::Load(kCfa, load.offset));
      }
    }
  }
  std::vector<code::Correction> corrections;
  for (const size_t at : path) {
    if (all[at].Writes(rule.cfa.base)) return {};
    const Rule* stated = tables.RuleAt(all[at].range.start);
    if (at != path.back() && stated != nullptr && stated->cfa == architecture.entry_rule.cfa)
      corrections.push_back({all[at].range, rule});
  }
  return corrections;
}

// A function saves its caller in a record, takes another stack at all[at], and makes a call there.
// Its table may then lead to whoever set that stack up, as Wine 10's does. The record holds the
// real caller, so it is used for as long as that rule lasts and the record's register is unchanged.
std::vector<code::Correction> AuditCallOnOtherStack(std::span<const Instruction> all, size_t at,
                                                    RuleTables& tables,
                                                    const Architecture& architecture) {
  if (!TakesAnotherStack(all[at], architecture) || at + 1 == all.size()) return {};
  const Rule* before = tables.RuleAt(all[at].range.start);
  if (before == nullptr || before->cfa.kind != Formula::Kind::kLoad ||
      before->return_address != Formula::Load(before->cfa.base, before->return_address.offset)) {
    return {};
  }
  const Rule kept = Rebased(*before, PlainCopy(all[at])->base, architecture.sp);
  const Register record = kept.cfa.base;
  const Rule* after = tables.RuleAt(all[at + 1].range.start);
  if (after == nullptr || after->cfa.kind != Formula::Kind::kLoad || after->cfa == kept.cfa ||
      after->return_address.base != kCfa ||
      (record != architecture.sp && (architecture.callee_saved & Bit(record)) == 0)) {
    return {};
  }
  const Formula other_caller = after->cfa;
  std::vector<code::Correction> corrections;
  bool calls = false;
  for (const Instruction& next : all.subspan(at + 1)) {
    const Rule* stated = tables.RuleAt(next.range.start);
    if (stated == nullptr || stated->cfa != other_caller) break;
    corrections.push_back({next.range, kept});
    calls |= next.IsCall();
    if (next.flow == Flow::kReturn || (!next.IsCall() && next.Writes(record))) break;
  }
  if (!calls) corrections.clear();
  return corrections;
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
    std::ranges::move(AuditResume(all, i, tables, architecture), std::back_inserter(corrections));
    std::ranges::move(AuditCallOnOtherStack(all, i, tables, architecture),
                      std::back_inserter(corrections));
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
