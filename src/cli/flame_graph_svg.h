#pragma once

#include <string>
#include <string_view>

#include "analysis/query/group_tree.h"

namespace cairn {

// A flame graph that needs no other file and runs no script. Frames too narrow to see are left out.
std::string FlameGraphSvg(GroupTree& tree, std::string_view title);

}  // namespace cairn
