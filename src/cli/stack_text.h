#pragma once

#include <string>

#include "analysis/stacks/call_paths.h"
#include "cli/output.h"

namespace cairn {

// Innermost first. The kernel's frames share a line, since the program's matter more.
void PrintPath(const CallPaths& paths, PathId path, std::string_view indent, Output& out);

}  // namespace cairn
