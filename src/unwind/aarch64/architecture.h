#pragma once

#include "unwind/architecture.h"

namespace cairn::aarch64 {

const Architecture& Aapcs();

}  // namespace cairn::aarch64
