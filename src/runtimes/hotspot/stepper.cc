#include "runtimes/hotspot/stepper.h"

#include <cstring>

#include "runtimes/hotspot/reader.h"
#include "unwind/architecture.h"

// NOLINTBEGIN(readability-identifier-naming): reader.h has these names.
CAIRN_READER_INLINE long cairn_hotspot_copy(cairn_hotspot_walk* walk, void* to, __u64 bytes,
                                            __u64 address) {
  const auto& state = *static_cast<cairn::hotspot::Stepper::State*>(walk);
  if (state.remote->TryCopy(address, {static_cast<uint8_t*>(to), bytes})) return 0;
  std::memset(to, 0, bytes);
  return 1;
}

CAIRN_READER_INLINE __u64 cairn_hotspot_stack(cairn_hotspot_walk* walk, __u64 address) {
  const auto& state = *static_cast<cairn::hotspot::Stepper::State*>(walk);
  return state.stack->ReadWord(cairn::ProcessAddress(address)).value_or(0);
}
// NOLINTEND(readability-identifier-naming)

namespace cairn::hotspot {
namespace {

Rule InFull(const cairn_fast_rule& compact) {
  const bool is_interpreted = (compact.flags & CAIRN_FAST_LOAD_CFA) != 0;
  const Register origin = (compact.flags & CAIRN_FAST_RETURN_FROM_BASE) != 0 ? compact.base : kCfa;
  Rule rule{.cfa = is_interpreted ? Formula::Load(compact.base, compact.cfa_offset)
                                  : Formula::Value(compact.base, compact.cfa_offset),
            .return_address = Formula::Load(origin, compact.return_slot),
            .lost = compact.changed};
  if ((compact.flags & CAIRN_FAST_RETURN_IN_REGISTER) != 0)
    rule.return_address = Formula::Value(compact.return_slot, 0);
  if (compact.fp_slot != CAIRN_FAST_NO_SLOT)
    rule.Save(CAIRN_FAST_FP, Formula::Load(origin, compact.fp_slot));
  return rule;
}

}  // namespace

Stepper::Stepper(const cairn_hotspot_process& process, const Remote& remote) {
  state_.process = process;
  state_.remote = &remote;
}

std::optional<cairn_hotspot_counts> Stepper::CountsNow() {
  cairn_hotspot_counts counts{};
  if (cairn_hotspot_count(&state_, &counts) != 0) return std::nullopt;
  return counts;
}

bool Stepper::IsInCodeHeap(ProcessAddress address) {
  return (state_.call_stub_return != 0 || cairn_hotspot_find_heaps(&state_) != 0) &&
         cairn_hotspot_heap_of(&state_, address.value) != 0;
}

Stepper::Step Stepper::From(const Registers& registers, const Memory& stack, bool is_exact,
                            bool has_java_callee) {
  constexpr Register kRax = 0;
  constexpr Register kR13 = 13;
  state_.stack = &stack;
  state_.pc = registers.Get(HostArchitecture().pc).value_or(0);
  state_.sp = registers.Get(CAIRN_FAST_SP).value_or(0);
  state_.fp = registers.Get(CAIRN_FAST_FP).value_or(0);
  state_.rax = registers.Get(kRax).value_or(0);
  state_.rbx = registers.Get(CAIRN_FAST_SECOND).value_or(0);
  state_.r13 = registers.Get(kR13).value_or(0);
  state_.is_exact = is_exact ? 1 : 0;
  state_.has_java_callee = has_java_callee ? 1 : 0;
  cairn_hotspot_step(&state_);
  if (state_.frame.shape == CAIRN_HOTSPOT_UNKNOWN) return {state_.frame};
  return {state_.frame, InFull(state_.rule)};
}

}  // namespace cairn::hotspot
