#pragma once

#include "unwind/registers.h"

namespace cairn::aarch64 {

// x0 to x28 go by their numbers.
enum : Register { kFp = 29, kLink = 30, kSp = 31, kPc = 32 };

}  // namespace cairn::aarch64
