#pragma once

#include "unwind/architecture.h"

namespace cairn::x86_64 {

const Architecture& SystemV();

}  // namespace cairn::x86_64
