#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <array>
#include <optional>
#include <vector>

#include "unwind/architecture.h"

namespace cairn::code {

// A symbol plus a constant. A symbol stands for a number that is fixed during one trace: a
// register or a word of memory as it was at the start, or what one instruction made of sp.
struct Value {
  static constexpr uint32_t kUnknown = 0;
  static constexpr uint32_t kZero = 1;
  static constexpr uint32_t kFirstRegister = 2;

  uint32_t symbol : 31 = kUnknown;
  // It was in a scratch register during a call. It is true if the code goes on to rely on it.
  uint32_t doubtful : 1 = 0;
  int32_t offset = 0;

  static Value Initial(Register number) { return {.symbol = kFirstRegister + number}; }

  bool known() const { return symbol != kUnknown; }
  bool IsNear(Value other) const { return known() && symbol == other.symbol; }
  bool Is(Value other) const { return IsNear(other) && offset == other.offset; }
  Value operator+(int64_t bytes) const;
  // For values that are near each other.
  int64_t operator-(Value other) const { return int64_t{offset} - other.offset; }
};

class Symbols {
 public:
  Value MemoryAt(Value address);
  Value MadeAt(ModuleAddress instruction);
  // Unknown unless `value` came from MemoryAt.
  Value AddressOf(Value value) const;

 private:
  static constexpr uint32_t kFirstDerived = Value::kFirstRegister + kMaxRegisters;

  Value Intern(uint32_t base, int64_t detail, Value address);

  absl::flat_hash_map<std::pair<uint32_t, int64_t>, uint32_t> ids_;
  std::vector<Value> addresses_;
};

// What is known about the registers and the stack before an instruction, on every path to it.
class MachineState {
 public:
  struct Slot {
    Value address;
    Value value;
  };

  MachineState(const Architecture& architecture, Symbols& symbols);

  const Architecture& architecture() const { return *architecture_; }
  Symbols& symbols() const { return *symbols_; }
  Value Get(Register number) const { return number < kMaxRegisters ? registers_[number] : Value(); }
  Value sp() const { return registers_[architecture_->sp]; }
  Value Load(Value address) const;
  // The words of the stack that were written, earliest first.
  std::span<const Slot> slots() const { return {slots_.data(), slots_.size()}; }

  void Execute(const Instruction& instruction);
  // The last comparison found its operands equal. That is how a stack-probing loop ends.
  void AssumeEqual();
  // Keeps what holds in both. Returns whether that is less than before.
  bool Meet(const MachineState& other);

 private:
  void Apply(const Effect& effect);
  void Store(const Effect& effect);
  void ReturnFromCall();

  const Architecture* architecture_;
  Symbols* symbols_;
  std::array<Value, kMaxRegisters> registers_;
  absl::InlinedVector<Slot, 10> slots_;
  Register compared_with_sp_ = kNoRegister;
};

}  // namespace cairn::code
