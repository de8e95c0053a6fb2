// The part of ModuleRules that judges return addresses.
#include <algorithm>

#include "unwind/code/module_code.h"
#include "unwind/module/module_rules.h"

namespace cairn {

ModuleRules::Reach ModuleRules::FindReach(ModuleAddress target) {
  constexpr uint64_t kMaxBytes = 32 << 10;
  Reach reach;
  uint64_t scanned = 0;
  for (std::vector pending = {target}; !pending.empty();) {
    const ModuleAddress next = pending.back();
    pending.pop_back();
    if (std::ranges::any_of(reach.functions, [&](auto seen) { return seen.Contains(next); })) {
      continue;
    }
    const std::optional<ModuleRange> function = TableFunctionAt(next);
    if (!function || (scanned += function->size()) > kMaxBytes) return {.anywhere = true};
    reach.functions.push_back(*function);
    for (ModuleAddress at = function->start; at < function->end;) {
      const std::optional<Instruction> instruction = architecture().DecodeAt(image_, at);
      if (!instruction) return {.anywhere = true};
      // A call within the function is how a retpoline jumps.
      const bool calls_inside = instruction->flow == Flow::kCall &&
                                function->Contains(instruction->target - 1) &&
                                instruction->target != function->end;
      if (instruction->flow == Flow::kIndirectJump || calls_inside) return {.anywhere = true};
      if (instruction->JumpsDirectly()) pending.push_back(instruction->target);
      at = instruction->range.end;
      if (at >= function->end && instruction->FallsThrough() && !instruction->IsCall()) {
        pending.push_back(at);
      }
    }
  }
  return reach;
}

bool ModuleRules::CanReach(ModuleAddress target, std::optional<ModuleAddress> callee) {
  if (image_.CodeAt(target).empty()) return false;
  if (callee) {
    const std::optional<ModuleRange> function = TableFunctionAt(*callee);
    if (!function || function->Contains(target)) return true;
    // A cold part can be entered by an exception, with no jump.
    const Rule* first = TableRuleAt(function->start);
    if (first == nullptr || first->cfa != architecture().entry_rule.cfa) return true;
  }
  if (!reach_from_.contains(target)) reach_from_[target] = FindReach(target);
  const Reach& reach = reach_from_[target];
  return reach.anywhere || (callee && std::ranges::any_of(reach.functions, [&](ModuleRange range) {
                              return range.Contains(*callee);
                            }));
}

// makecontext and its kin plant the start of a routine that finishes the fiber. It has nowhere to
// return to, so it is short and ends in a trap or in a call or jump that does not come back.
bool ModuleRules::IsFiberStart(ModuleAddress address) {
  const std::optional<Instruction> first = architecture().DecodeAt(image_, address);
  const std::optional<ModuleRange> function = TableFunctionAt(address);
  if (!first || (function && function->start != address)) return false;
  if (!function && Code().FunctionReturns(address) != code::Returns::kNever) return false;
  constexpr int kMaxInstructions = 24;
  std::optional<Instruction> instruction = first;
  for (int i = 0; i < kMaxInstructions && instruction; ++i) {
    if (instruction->flow == Flow::kReturn || instruction->flow == Flow::kIndirectJump)
      return false;
    if (instruction->flow == Flow::kTrap) return true;
    const ModuleAddress next =
        instruction->flow == Flow::kJump ? instruction->target : instruction->range.end;
    if (function && !function->Contains(next)) {
      return instruction->IsCall() || (instruction->flow == Flow::kJump &&
                                       Code().FunctionReturns(next) == code::Returns::kNever);
    }
    instruction = architecture().DecodeAt(image_, next);
  }
  return false;
}

}  // namespace cairn
