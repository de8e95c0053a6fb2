#pragma once

#include <string>

#include "analysis/query/view.h"

namespace cairn {

// One HTML file with the view's flame graph, tree and hot functions, which needs no server.
std::string SharedPage(const View& view, const std::string& file);

}  // namespace cairn
