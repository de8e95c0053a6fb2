#pragma once

#include <string_view>

namespace cairn::python {

// Whether this function of the interpreter only runs bytecode, or passes a call on.
bool IsCallMachinery(std::string_view function);

}  // namespace cairn::python
