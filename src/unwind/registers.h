#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace cairn {

// A general register, by its DWARF number.
using Register = uint8_t;
using RegisterSet = uint64_t;

inline constexpr Register kMaxRegisters = 33;

constexpr RegisterSet Bit(Register number) { return RegisterSet{1} << number; }

// The general registers of one frame. A register that is not known has no value, not zero.
class Registers {
 public:
  std::optional<uint64_t> Get(uint64_t number) const {
    if (number >= kMaxRegisters || (known_ & Bit(number)) == 0) return std::nullopt;
    return values_[number];
  }

  void Set(Register number, uint64_t value) {
    values_.at(number) = value;
    known_ |= Bit(number);
  }

  void Forget(RegisterSet numbers) { known_ &= ~numbers; }

 private:
  std::array<uint64_t, kMaxRegisters> values_{};
  RegisterSet known_ = 0;
};

}  // namespace cairn
