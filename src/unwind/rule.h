#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/frame_source.h"
#include "unwind/registers.h"

namespace cairn {

// Stands for the canonical frame address: the caller's stack pointer.
inline constexpr Register kCfa = 0xff;

// How to compute one value from the registers and memory of the callee.
struct Formula {
  enum class Kind : uint8_t {
    kUndefined,
    kValue,           // base + offset
    kLoad,            // *(base + offset) + addend
    kExpression,      // expression
    kLoadExpression,  // *expression
  };

  Kind kind = Kind::kUndefined;
  Register base = 0;
  int32_t addend = 0;
  int64_t offset = 0;
  std::string_view expression;  // DWARF bytes, owned by the image.

  static constexpr Formula Value(Register base, int64_t offset = 0) {
    return {.kind = Kind::kValue, .base = base, .offset = offset};
  }
  static constexpr Formula Load(Register base, int64_t offset, int32_t addend = 0) {
    return {.kind = Kind::kLoad, .base = base, .addend = addend, .offset = offset};
  }

  bool defined() const { return kind != Kind::kUndefined; }
  bool IsExpression() const { return kind >= Kind::kExpression; }
  bool operator==(const Formula&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const Formula& formula) {
    return H::combine(std::move(hash), formula.kind, formula.base, formula.addend, formula.offset,
                      formula.expression);
  }
};

// How to get the caller's registers. Those that it does not mention keep their values.
struct Rule {
  Formula cfa;
  Formula return_address;                                      // Undefined at a root.
  absl::InlinedVector<std::pair<Register, Formula>, 6> saved;  // In register order.
  RegisterSet lost = 0;
  // The caller was interrupted, so its pc is exact, and it may be on another stack.
  bool signal_frame = false;
  // If the register that the CFA needs has been lost, the caller is gone for good.
  bool is_root_without_base = false;
  // A coroutine may start here, and then has a null return address.
  bool is_root_under_null = false;
  FrameSource source = FrameSource::kNone;

  bool IsRoot() const { return !return_address.defined(); }
  // Null if the register is not saved.
  const Formula* Find(Register number) const;
  // An undefined formula marks the register as lost.
  void Save(Register number, const Formula& formula);
  void Keep(Register number);

  bool operator==(const Rule&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const Rule& rule) {
    return H::combine(std::move(hash), rule.cfa, rule.return_address, rule.saved, rule.lost,
                      rule.signal_frame, rule.is_root_without_base, rule.is_root_under_null,
                      rule.source);
  }
};

}  // namespace cairn
