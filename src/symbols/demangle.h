#pragma once

#include <string>
#include <string_view>

namespace cairn {

// The function's name as people write it: with namespaces and template arguments, but without
// parameters, Rust hashes, symbol versions, or the suffixes of a compiler's clones.
std::string FunctionName(std::string_view symbol);

}  // namespace cairn
