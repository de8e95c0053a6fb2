#pragma once

#include <array>
#include <optional>

#include "unwind/architecture.h"
#include "unwind/fast/fast_format.h"

namespace cairn {

using CompactRuleBits = std::array<uint32_t, sizeof(cairn_fast_rule) / sizeof(uint32_t)>;

// The rule as the fast walker knows it, unless it is too complex.
std::optional<cairn_fast_rule> Compact(const Rule& rule, const Architecture& architecture);

}  // namespace cairn
