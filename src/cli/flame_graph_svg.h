#pragma once

#include <string>
#include <string_view>

#include "analysis/weighted_paths.h"

namespace cairn {

// A flame graph that needs no other file and runs no script. Frames too narrow to see are left out.
std::string FlameGraphSvg(const WeightedPaths& weighted, const Weight& weight,
                          std::string_view title);

}  // namespace cairn
