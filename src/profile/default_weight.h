#pragma once

#include <string>
#include <string_view>

#include "profile/facts.h"

namespace cairn {

// Time that has passed, whether or not the thread ran.
inline constexpr std::string_view kWallField = "wall";

// The key of the fact that names a kind's weight where none is asked for. Formats that hold totals
// set it if counting their rows would mislead.
inline std::string DefaultWeightKey(std::string_view kind) { return "weight:" + std::string(kind); }

}  // namespace cairn
