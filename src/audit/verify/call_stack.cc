#include "audit/verify/call_stack.h"

#include <algorithm>

#include "unwind/dwarf/dwarf_expression.h"

namespace cairn::verify {
namespace {

// A stack pointer that moves further than this has gone to another stack.
constexpr uint64_t kLargestStack = 64 << 20;

ProcessAddress Read(const Registers& registers, Register number) {
  return ProcessAddress(registers.Get(number).value_or(0));
}

}  // namespace

void CallStack::Enter(const Registers& now, const Memory& memory) {
  const Architecture& host = HostArchitecture();
  const uint64_t sp = Evaluate(host.entry_rule.cfa, now, memory, std::nullopt).value;
  levels_.push_back(
      {ProcessAddress(Evaluate(host.entry_rule.return_address, now, memory, sp).value),
       ProcessAddress(sp)});
}

void CallStack::EnterHandler(const Registers& now, const Memory& memory) {
  const host::SignalFrame frame = host::ReadSignalFrame(now, memory);
  const bool switched = frame.alternate_stack.Contains(Read(now, HostArchitecture().sp)) &&
                        !frame.alternate_stack.Contains(frame.interrupted_sp);
  levels_.push_back({frame.interrupted_pc, frame.interrupted_sp, /*interrupted=*/true,
                     switched ? frame.alternate_stack : ProcessRange()});
  Enter(now, memory);
}

CallStack::Change CallStack::Lose() {
  *this = CallStack();
  return Change::kLost;
}

CallStack::Change CallStack::Unwind(ProcessAddress sp) {
  levels_.erase(std::ranges::find_if(levels_,
                                     [&](const Level& level) {
                                       return !level.alternate_stack.empty() &&
                                              !level.alternate_stack.Contains(sp);
                                     }),
                levels_.end());
  while (!levels_.empty() && levels_.back().sp <= sp && levels_.back().alternate_stack.empty()) {
    levels_.pop_back();
  }
  return levels_.empty() ? Lose() : Change::kUnwound;
}

CallStack::Change CallStack::Step(const Instruction& executed, ProcessAddress old_sp,
                                  const Registers& now, const Memory& memory) {
  const Architecture& host = HostArchitecture();
  const ProcessAddress pc = Read(now, host.pc);
  const ProcessAddress sp = Read(now, host.sp);
  const ProcessAddress next(executed.range.end.value);
  // It repeats, or a system call before it was restarted.
  if (pc.value == executed.range.start.value && sp == old_sp) return Change::kNone;
  if (executed.IsCall()) {
    if (pc == next) return Change::kNone;  // It only reads the pc.
    if (host::IsSpeculationTrap(memory, next)) {
      retpoline_sp_ = old_sp;
      return Change::kNone;
    }
    levels_.push_back({next, old_sp});
    return Change::kOrdinary;
  }
  if (executed.JumpsDirectly() || (executed.flow == Flow::kNext && pc == next))
    return Change::kNone;

  const bool returns = executed.flow == Flow::kReturn;
  if (returns && std::exchange(retpoline_sp_, std::nullopt) == sp) return Change::kNone;
  if (levels_.empty()) {
    if (returns && !whole_) return Change::kRevealed;
    // With no frame to go by, a computed jump cannot be told from longjmp.
    return executed.flow == Flow::kIndirectJump && whole_ ? Change::kNone : Lose();
  }
  const Level& top = levels_.back();
  if (top.interrupted ? executed.flow == Flow::kNext : pc == top.resumes_at && sp >= top.sp) {
    const bool as_saved = !top.interrupted || sp == top.sp;
    levels_.pop_back();
    return as_saved ? Change::kOrdinary : Lose();
  }
  const ProcessAddress at_entry = top.sp - host.entry_rule.cfa.offset;
  const bool left_alternate_stack = std::ranges::any_of(levels_, [&](const Level& level) {
    return !level.alternate_stack.empty() && !level.alternate_stack.Contains(sp);
  });
  if (sp > at_entry || left_alternate_stack) return Unwind(sp);
  // A return that leaves the stack as it was on entry is a jump.
  return at_entry - sp > kLargestStack || (returns && sp != at_entry) ? Lose() : Change::kNone;
}

}  // namespace cairn::verify
