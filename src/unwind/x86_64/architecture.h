#pragma once

#include "unwind/architecture.h"

namespace cairn::x86_64 {

const Architecture& SystemV();
const Architecture& Windows();

}  // namespace cairn::x86_64
