#pragma once

#include <string>
#include <vector>

#include "unwind/architecture.h"

namespace cairn {

// The assembler directives that turn one rule into the next.
std::vector<std::string> CfiDirectives(const Rule& from, const Rule& to,
                                       const Architecture& architecture);

// The same directive as a macro of cairn/cfi.inc.
std::string ForNasm(const std::string& directive, const Architecture& architecture);

}  // namespace cairn
