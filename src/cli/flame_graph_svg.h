#pragma once

#include <string>

#include "analysis/query/group_tree.h"
#include "analysis/stacks/difference.h"

namespace cairn {

// A flame graph that needs no other file. In a browser it has zoom and search. Frames too narrow to
// see are left out.
std::string FlameGraphSvg(GroupTree& tree, std::string_view title);
// A frame is as wide as its old and its new weight together, so that what has gone shows too. It is
// red if it grew, and blue if it shrank, but pale unless that is beyond noise.
std::string FlameGraphSvg(const Difference& difference, const Weight& weight);

}  // namespace cairn
