#pragma once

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

}  // namespace cairn::x86_64
