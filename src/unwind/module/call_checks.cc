#include "unwind/module/call_checks.h"

#include <algorithm>

#include "unwind/code/module_code.h"
#include "unwind/module/stack_switches.h"

namespace cairn {

CallChecks::Reach CallChecks::FindReach(ModuleAddress target) {
  constexpr uint64_t kMaxBytes = 32 << 10;
  Reach reach;
  uint64_t scanned = 0;
  for (std::vector pending = {target}; !pending.empty();) {
    const ModuleAddress next = pending.back();
    pending.pop_back();
    if (std::ranges::any_of(reach.functions, [&](auto seen) { return seen.Contains(next); })) {
      continue;
    }
    const std::optional<ModuleRange> function = tables_.FunctionAt(next);
    if (!function || (scanned += function->size()) > kMaxBytes) return {.anywhere = true};
    reach.functions.push_back(*function);
    for (ModuleAddress at = function->start; at < function->end;) {
      const std::optional<Instruction> instruction = code_.Decode(at);
      if (!instruction) return {.anywhere = true};
      // A retpoline makes an indirect jump by calling a label in its own function.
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

bool CallChecks::CanReach(ModuleAddress target, std::optional<ModuleAddress> callee) {
  if (code_.image().CodeAt(target).empty()) return false;
  if (callee) {
    const std::optional<ModuleRange> function = tables_.FunctionAt(*callee);
    if (!function || function->Contains(target)) return true;
    // The cold part of a function starts with a frame in place. An exception can enter it, so
    // no jump need lead there.
    const Rule* first = tables_.RuleAt(function->start);
    if (first == nullptr || first->cfa != code_.architecture().entry_rule.cfa) return true;
  }
  if (!kept_.reach_from.contains(target)) kept_.reach_from[target] = FindReach(target);
  const Reach& reach = kept_.reach_from[target];
  return reach.anywhere || (callee && std::ranges::any_of(reach.functions, [&](ModuleRange range) {
                              return range.Contains(*callee);
                            }));
}

bool CallChecks::ReachesAnywhere(ModuleAddress target) const {
  const auto found = kept_.reach_from.find(target);
  return found != kept_.reach_from.end() && found->second.anywhere;
}

bool CallChecks::IsLastCall(ModuleRange call) {
  if (const std::optional<ModuleRange> function = tables_.FunctionAt(call.start)) {
    if (function->end != call.end) return false;
    // A table may also have an entry for each part of a function.
    const Rule* next = tables_.RuleAt(call.end);
    return next == nullptr || next->cfa == code_.architecture().entry_rule.cfa;
  }
  const std::optional<Instruction> instruction = code_.Decode(call.start);
  if (!instruction) return false;
  code::ModuleCode& code = code_.Get();
  return code.hints().never_return.contains(instruction->target) ||
         code.entries().contains(call.end) || code.IsPointedAt(call.end);
}

bool CallChecks::IsAboutToReturn(ModuleAddress address, const Rule& rule) {
  constexpr int kMaxInstructions = 32;
  const Register sp = code_.architecture().sp;
  const Formula& at_entry = code_.architecture().entry_rule.cfa;
  Formula stack = at_entry;  // The stack pointer, in terms of the registers at the address.
  stack.offset = 0;
  RegisterSet written = 0;
  for (int i = 0; i < kMaxInstructions; ++i) {
    const std::optional<Instruction> instruction = code_.Decode(address);
    if (!instruction) return false;
    if (instruction->flow != Flow::kNext) {
      // A jump stands for a return once the return address has been popped.
      if (instruction->flow == Flow::kReturn) stack.offset += at_entry.offset;
      return (instruction->flow == Flow::kReturn || instruction->flow == Flow::kIndirectJump) &&
             stack == rule.cfa;
    }
    for (const Effect& effect : instruction->effects) {
      if (effect.kind >= Effect::Kind::kStore) continue;
      if (effect.target != sp) {
        written |= Bit(effect.target);
      } else if (effect.kind != Effect::Kind::kCopy || (written & Bit(effect.base)) != 0) {
        return false;
      } else if (effect.base == sp) {
        stack.offset += effect.offset;
      } else {
        stack.base = effect.base;
        stack.offset = effect.offset;
      }
    }
    written |= instruction->clobbered;
    if ((written & Bit(sp)) != 0) return false;
    address = instruction->range.end;
  }
  return false;
}

// As a fiber's return address, makecontext and the like store the first address of a routine that
// finishes the fiber. That routine has no caller, so it ends in a trap, or in a call or jump that
// does not come back. It is also short.
bool CallChecks::IsFiberStart(ModuleAddress address) {
  const std::optional<Instruction> first = code_.Decode(address);
  const std::optional<ModuleRange> function = tables_.FunctionAt(address);
  // Padding is no routine. Code that returns there has been written over it.
  if (!first || (!function && first->is_padding && first->flow == Flow::kTrap)) return false;
  if (function && function->start != address) return false;
  if (!function && code_.Get().FunctionReturns(address) != code::Returns::kNever) return false;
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
                                       code_.Get().FunctionReturns(next) == code::Returns::kNever);
    }
    instruction = code_.Decode(next);
  }
  return false;
}

bool CallChecks::IsInFiberEnd(ModuleAddress address) {
  const std::optional<ModuleRange> function = tables_.FunctionAt(address);
  const std::optional<Instruction> first = function ? code_.Decode(function->start) : std::nullopt;
  return first && TakesAnotherStack(*first, code_.architecture()) && IsFiberStart(function->start);
}

void CallChecks::NoteFiberStart(ModuleAddress address) {
  if (!fiber_starts_.contains(address) && !code_.architecture().CallBefore(code_.image(), address))
    fiber_starts_.insert(address);
}

std::vector<ModuleAddress> CallChecks::FiberStartsAfter(ModuleRange range) const {
  return {fiber_starts_.upper_bound(range.start), fiber_starts_.upper_bound(range.end)};
}

}  // namespace cairn
