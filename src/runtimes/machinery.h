#pragma once

#include <string_view>

#include "base/module_identity.h"

namespace cairn {

// Whether this function of the interpreter only runs bytecode, or passes a call on.
bool IsCallMachinery(ModuleKind language, std::string_view function);

}  // namespace cairn
