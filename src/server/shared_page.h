#pragma once

#include <string>

#include "analysis/query/view.h"

namespace cairn {

// One HTML file with the view's flame graph, tree and hot functions, which needs no server.
// `selection` says how the view differs from the whole recording, if it does.
std::string SharedPage(const View& view, const std::string& file, const std::string& selection);

}  // namespace cairn
