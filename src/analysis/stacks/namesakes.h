#pragma once

#include <array>

#include "analysis/stacks/weighted_paths.h"

namespace cairn {

// For each symbol of each of two recordings, what it is matched by besides its name. That is empty,
// unless it is an interpreter's function and another source file has one of that name too.
std::array<std::vector<std::string>, 2> FilesToMatchBy(const WeightedPaths& before,
                                                       const WeightedPaths& after);

}  // namespace cairn
