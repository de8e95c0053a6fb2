#pragma once

#include <array>

#include "unwind/registers.h"

namespace cairn::x86_64 {

enum : Register {
  kRax,
  kRdx,
  kRcx,
  kRbx,
  kRsi,
  kRdi,
  kRbp,
  kRsp,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kR13,
  kR14,
  kR15,
  kRip,
};

inline constexpr std::array<Register, kRip> kInEncodingOrder = {
    kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi, kR8, kR9, kR10, kR11, kR12, kR13, kR14, kR15};

}  // namespace cairn::x86_64
