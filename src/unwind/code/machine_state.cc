#include "unwind/code/machine_state.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace cairn::code {
namespace {

constexpr size_t kMaxSlots = 40;
constexpr int64_t kWord = sizeof(uint64_t);

void EraseIf(auto& items, auto condition) {
  items.erase(std::remove_if(items.begin(), items.end(), condition), items.end());
}

}  // namespace

Value Value::operator+(int64_t bytes) const {
  if (!known() || !std::in_range<int32_t>(bytes) || !std::in_range<int32_t>(offset + bytes))
    return {};
  return {symbol, doubtful, static_cast<int32_t>(offset + bytes)};
}

Value Symbols::Intern(uint32_t base, int64_t detail, Value address) {
  const auto [entry, added] = ids_.try_emplace({base, detail}, kFirstDerived + addresses_.size());
  if (added) addresses_.push_back(address);
  return {.symbol = entry->second};
}

Value Symbols::MemoryAt(Value address) {
  return address.symbol > Value::kZero ? Intern(address.symbol, address.offset, address) : Value();
}

Value Symbols::MadeAt(ModuleAddress instruction) {
  return Intern(Value::kUnknown, static_cast<int64_t>(instruction.value), {});
}

Value Symbols::AddressOf(Value value) const {
  return value.symbol >= kFirstDerived ? addresses_[value.symbol - kFirstDerived] : Value();
}

MachineState::MachineState(const Architecture& architecture, Symbols& symbols)
    : architecture_(&architecture), symbols_(&symbols) {
  for (Register number = 0; number < architecture.pc; ++number) {
    registers_[number] = Value::Initial(number);
  }
}

Value MachineState::Load(Value address) const {
  for (const Slot& slot : slots_) {
    if (slot.address.Is(address)) return slot.value;
  }
  return symbols_->MemoryAt(address);
}

// Stores through other pointers are taken to leave the saved registers alone, as correct code does.
void MachineState::Store(const Effect& effect) {
  const Value address = Get(effect.base) + effect.offset;
  const bool on_stack = address.IsNear(sp()) || address.IsNear(Value::Initial(architecture_->sp)) ||
                        (effect.base == architecture_->fp && address.known());
  if (!on_stack) return;
  const Value value = effect.size == kWord ? Get(effect.target) : Value();
  const size_t before = slots_.size();
  EraseIf(slots_, [&](const Slot& slot) {
    return slot.address.IsNear(address) && slot.address - address > -kWord &&
           slot.address - address < effect.size;
  });
  // What is written at the top of the stack may replace the return address.
  const bool at_top = address.IsNear(sp()) && address - sp() <= 0 && address - sp() >= -kWord;
  const bool matters = value.symbol > Value::kZero || at_top || slots_.size() < before;
  if (matters && slots_.size() < kMaxSlots) slots_.push_back({address, value});
}

void MachineState::Apply(const Effect& effect) {
  const Value base = Get(effect.base);
  Value result;
  switch (effect.kind) {
    case Effect::Kind::kStore: Store(effect); return;
    case Effect::Kind::kCompare:
      if (effect.target == architecture_->sp) compared_with_sp_ = effect.base;
      if (effect.base == architecture_->sp) compared_with_sp_ = effect.target;
      return;
    case Effect::Kind::kCopy: result = base + effect.offset; break;
    case Effect::Kind::kConstant: result = Value{.symbol = Value::kZero} + effect.offset; break;
    case Effect::Kind::kLoad: result = Load(base + effect.offset); break;
    case Effect::Kind::kAdd:
    case Effect::Kind::kSubtract:
      if (base.symbol != Value::kZero) break;
      result =
          Get(effect.target) + (effect.kind == Effect::Kind::kAdd ? 1 : -1) * int64_t{base.offset};
      result.doubtful |= base.doubtful;
  }
  if (effect.target < kMaxRegisters) registers_[effect.target] = result;
}

void MachineState::ReturnFromCall() {
  for (Register number = 0; number < architecture_->pc; ++number) {
    if (number != architecture_->sp && (architecture_->callee_saved & Bit(number)) == 0) {
      registers_[number].doubtful = 1;
    }
  }
  EraseIf(slots_,
          [&](const Slot& slot) { return slot.address.IsNear(sp()) && slot.address - sp() < 0; });
}

void MachineState::Execute(const Instruction& instruction) {
  if (instruction.flow != Flow::kBranch) compared_with_sp_ = kNoRegister;
  for (const Effect& effect : instruction.effects) Apply(effect);
  for (RegisterSet rest = instruction.clobbered; rest != 0; rest &= rest - 1) {
    registers_[std::countr_zero(rest)] = {};
  }
  if (instruction.IsCall()) ReturnFromCall();
  if (!sp().known()) registers_[architecture_->sp] = symbols_->MadeAt(instruction.range.start);
}

void MachineState::AssumeEqual() {
  if (Get(compared_with_sp_).known()) registers_[architecture_->sp] = Get(compared_with_sp_);
}

bool MachineState::Meet(const MachineState& other) {
  bool changed = false;
  const auto meet = [&](Value& ours, Value theirs) {
    if (!ours.known() || (ours.Is(theirs) && ours.doubtful >= theirs.doubtful)) return;
    ours = ours.Is(theirs) ? theirs : Value();
    changed = true;
  };
  for (Register number = 0; number < architecture_->pc; ++number) {
    meet(registers_[number], other.registers_[number]);
  }
  for (Slot& slot : slots_) {
    if (slot.value.known()) meet(slot.value, other.Load(slot.address));
  }
  return changed;
}

}  // namespace cairn::code
