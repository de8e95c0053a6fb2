#pragma once

#include <optional>

#include "unwind/architecture.h"
#include "unwind/fast/fast_format.h"

namespace cairn {

// The rule as the fast walker knows it, unless it is too complex.
std::optional<cairn_fast_rule> Compact(const Rule& rule, const Architecture& architecture);

}  // namespace cairn
