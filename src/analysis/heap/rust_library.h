#pragma once

#include <string_view>

namespace cairn {

// Whether a function is of Rust's standard library, in either mangling. In `<Type as Trait>::f`,
// both must be: the program may implement the library's trait, or its own for the library's type.
bool IsInRustLibrary(std::string_view function);

}  // namespace cairn
