#include "unwind/code/caller_frame.h"

#include <bit>

namespace cairn::code {
namespace {

Value Evaluate(const Formula& formula, const MachineState& state, Value cfa) {
  if (!formula.defined() || formula.IsExpression()) return {};
  const Value sum = (formula.base == kCfa ? cfa : state.Get(formula.base)) + formula.offset;
  return formula.kind == Formula::Kind::kValue ? sum : state.Load(sum) + formula.addend;
}

void ForEachCalleeSaved(const Architecture& architecture, auto visit) {
  for (RegisterSet rest = architecture.callee_saved; rest != 0; rest &= rest - 1) {
    visit(static_cast<Register>(std::countr_zero(rest)));
  }
}

// Finds where a value is kept, the safest places first.
class Locator {
 public:
  Locator(const CallerFrame& frame, const MachineState& state)
      : frame_(frame), state_(state), architecture_(state.architecture()) {}

  Formula Cfa() const {
    const Value fp = state_.Get(architecture_.fp);
    const bool has_frame_record = fp.IsNear(frame_.cfa) && frame_.cfa - fp > 0 &&
                                  state_.Load(fp).Is(frame_.saved[architecture_.fp]);
    const bool by_sp =
        frame_.fixed_size && architecture_.HasLinkRegister() && state_.sp().IsNear(frame_.cfa);
    if (has_frame_record && !by_sp) return Formula::Value(architecture_.fp, frame_.cfa - fp);
    const Formula in_register = FromRegister(frame_.cfa);
    if (in_register.defined() && IsPreserved(in_register.base)) return in_register;
    const Formula in_memory = FromMemory(frame_.cfa, /*cfa_is_known=*/false, /*live=*/true);
    if (in_memory.defined()) return in_memory;
    return in_register.defined() ? in_register : FromMemory(frame_.cfa, false, false);
  }

  // `home` is the register that holds the value in the caller.
  Formula Saved(Value value, Register home) const {
    if (const Formula slot = FromMemory(value, true, true); slot.defined()) return slot;
    if (state_.Get(home).Is(value)) return Formula::Value(home);
    if (const Formula slot = FromMemory(value, true, false);
        slot.defined() && home != kNoRegister) {
      return slot;
    }
    const Formula in_register = FromRegister(value);
    return in_register.defined() ? in_register : FromMemory(value, true, false);
  }

 private:
  bool IsPreserved(Register number) const {
    return number == architecture_.sp || (architecture_.callee_saved & Bit(number)) != 0;
  }

  int Preference(Register number) const {
    if (state_.Get(number).doubtful != 0) return number == architecture_.sp ? 1 : 0;
    // A call's rule must hold while the callee runs, and the call overwrites the link register.
    if (number == architecture_.entry_rule.return_address.base) return 2;
    if (number == architecture_.sp) return 7;
    if (number == architecture_.fp) return 6;
    if (number == architecture_.second_base) return 5;
    return IsPreserved(number) ? 4 : 3;
  }

  Formula FromRegister(Value value) const {
    Register best = kNoRegister;
    for (Register number = 0; number < architecture_.pc; ++number) {
      if (state_.Get(number).IsNear(value) &&
          (best == kNoRegister || Preference(number) > Preference(best))) {
        best = number;
      }
    }
    return best != kNoRegister ? Formula::Value(best, value - state_.Get(best)) : Formula();
  }

  // A slot is live unless it is below the stack pointer.
  Formula FromSlot(Value address, Value content, Value value, bool cfa_is_known, bool live) const {
    if (!content.IsNear(value) || (cfa_is_known && !content.Is(value))) return {};
    if (live && address.IsNear(state_.sp()) && address - state_.sp() < 0) return {};
    const auto addend = static_cast<int32_t>(value - content);
    if (cfa_is_known && address.IsNear(frame_.cfa))
      return Formula::Load(kCfa, address - frame_.cfa);
    const Value fp = state_.Get(architecture_.fp);
    const Formula base =
        fp.IsNear(address) ? Formula::Value(architecture_.fp, address - fp) : FromRegister(address);
    return base.defined() ? Formula::Load(base.base, base.offset, addend) : Formula();
  }

  Formula FromMemory(Value value, bool cfa_is_known, bool live) const {
    if (const Value origin = state_.symbols().AddressOf(value); origin.known()) {
      const Formula found = FromSlot(origin, state_.Load(origin), value, cfa_is_known, live);
      if (found.defined()) return found;
    }
    for (const auto& [address, content] : state_.slots()) {
      const Formula found = FromSlot(address, content, value, cfa_is_known, live);
      if (found.defined()) return found;
    }
    return {};
  }

  const CallerFrame& frame_;
  const MachineState& state_;
  const Architecture& architecture_;
};

}  // namespace

CallerFrame CallerFrame::From(const Rule& rule, const MachineState& state) {
  CallerFrame frame{Evaluate(rule.cfa, state, {})};
  frame.return_address = Evaluate(rule.return_address, state, frame.cfa);
  ForEachCalleeSaved(state.architecture(), [&](Register number) {
    if (const Formula* formula = rule.Find(number)) {
      frame.saved[number] = Evaluate(*formula, state, frame.cfa);
    } else if ((rule.lost & Bit(number)) == 0) {
      frame.saved[number] = state.Get(number);
    }
  });
  return frame;
}

std::optional<Rule> RuleFor(const CallerFrame& frame, const MachineState& state) {
  const Locator locator(frame, state);
  Rule rule{.cfa = locator.Cfa(),
            .return_address = locator.Saved(frame.return_address, kNoRegister),
            .source = FrameSource::kCode};
  if (!rule.cfa.defined() || !rule.return_address.defined()) return std::nullopt;
  ForEachCalleeSaved(state.architecture(), [&](Register number) {
    const Formula formula = locator.Saved(frame.saved[number], number);
    if (!formula.defined()) {
      rule.lost |= Bit(number);
    } else if (formula != Formula::Value(number)) {
      rule.saved.emplace_back(number, formula);
    }
  });
  return rule;
}

bool LeavesTheFrame(const Rule& rule, const Architecture& architecture) {
  return rule.IsRoot() || rule.signal_frame || rule.Find(architecture.sp) != nullptr ||
         rule.cfa.IsExpression() || rule.return_address.IsExpression();
}

Agreement Compare(const Rule& rule, const CallerFrame& frame, const MachineState& state) {
  const Architecture& architecture = state.architecture();
  if (LeavesTheFrame(rule, architecture)) return Agreement::kCannotTell;
  const CallerFrame stated = CallerFrame::From(rule, state);
  if (!stated.cfa.Is(frame.cfa) || !stated.return_address.Is(frame.return_address)) {
    return Agreement::kWrongFrame;
  }
  Agreement agreement = Agreement::kAgrees;
  ForEachCalleeSaved(architecture, [&](Register number) {
    const Formula* formula = rule.Find(number);
    if ((formula != nullptr && formula->IsExpression()) || (rule.lost & Bit(number)) != 0 ||
        stated.saved[number].Is(frame.saved[number])) {
      return;
    }
    if (Locator(frame, state).Saved(frame.saved[number], number).defined()) {
      agreement = Agreement::kWrongSavedRegister;
    }
  });
  return agreement;
}

}  // namespace cairn::code
