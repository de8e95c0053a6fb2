#include "unwind/module/second_opinions.h"

namespace cairn {
namespace {

using code::Trace;

const Rule* NothingKnown(ModuleAddress /*address*/) { return nullptr; }

}  // namespace

std::optional<Rule> RebasedOnStackPointer(ModuleRules& rules, CodePoint point, const Rule& rule) {
  const Architecture& architecture = rules.architecture();
  const std::optional<ModuleRange> function = rules.FunctionAt(point.inside());
  const Rule* first = function ? rules.RuleAt({function->start}) : nullptr;
  if (first == nullptr || first->cfa != architecture.entry_rule.cfa ||
      rule.cfa.kind != Formula::Kind::kValue) {
    return std::nullopt;
  }
  const Rule outside;
  Trace trace(rules.Code(), function->start,
              [&](ModuleAddress at) { return function->Contains(at) ? nullptr : &outside; });
  if (trace.Run(first) == Trace::Outcome::kContradicted) return std::nullopt;
  std::optional<Rule> rebased;
  trace.ForEachStep([&](const Trace::Step& step) {
    const code::Value sp = step.state.sp();
    const code::Value cfa = trace.frame().cfa;
    // The table must agree with the trace, which shows that this path is a real one.
    if (!step.instruction.range.Contains(point.inside()) || !sp.IsNear(cfa) ||
        !(step.state.Get(rule.cfa.base) + rule.cfa.offset).Is(cfa)) {
      return;
    }
    rebased = rule;
    rebased->cfa = Formula::Value(architecture.sp, cfa - sp);
  });
  return rebased;
}

std::optional<Rule> RuleFromExitsAlone(ModuleRules& rules, ModuleAddress address) {
  if (!rules.MayTraceAgain(address)) return std::nullopt;
  Trace trace(rules.Code(), address, NothingKnown);
  return trace.Run(nullptr) == Trace::Outcome::kConfirmed ? trace.RuleAtSeed() : std::nullopt;
}

std::vector<code::Correction> TraceHelper(code::ModuleCode& code, ModuleAddress entry,
                                          ModuleAddress inside) {
  Trace trace(code, entry, NothingKnown);
  if (trace.Run(&code.architecture().entry_rule) != Trace::Outcome::kConfirmed ||
      trace.habits().leaves_unbalanced) {
    return {};
  }
  std::vector<code::Correction> rules;
  bool runs_inside = false;
  trace.ForEachStep([&](const Trace::Step& step) {
    std::optional<Rule> rule = RuleFor(trace.frame(), step.state);
    if (!rule || !step.certain) return;
    rule->source = FrameSource::kCodeOverCfi;
    rules.push_back({step.instruction.range, *std::move(rule)});
    runs_inside |= step.instruction.range.start == inside;
  });
  if (!runs_inside) rules.clear();
  return rules;
}

bool ReturnsThroughOwnStack(ModuleRules& rules, ModuleAddress address) {
  constexpr size_t kMostInstructions = 256;
  const Architecture& architecture = rules.architecture();
  absl::flat_hash_set<ModuleAddress> seen;
  bool found = false;
  for (std::vector pending = {address}; !pending.empty() && seen.size() < kMostInstructions;) {
    const ModuleAddress at = pending.back();
    pending.pop_back();
    const auto instruction =
        seen.insert(at).second ? architecture.DecodeAt(rules.image(), at) : std::nullopt;
    if (!instruction) continue;
    if (instruction->flow == Flow::kReturn) return false;
    found |= architecture.JumpsThroughFramePointer(rules.image(), at);
    if (instruction->FallsThrough()) pending.push_back(instruction->range.end);
    if (instruction->JumpsDirectly()) pending.push_back(instruction->target);
  }
  return found;
}

}  // namespace cairn
