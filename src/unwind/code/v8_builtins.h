#pragma once

#include <vector>

#include "binary/elf_image.h"
#include "unwind/architecture.h"

namespace cairn::code {

// Where the builtins start in a binary that holds V8. They have no unwind info, are reached through
// tables, and lose their symbols when the binary is stripped. Empty for any other binary.
std::vector<ModuleAddress> FindV8Builtins(const ElfImage& image, const Architecture& architecture);

}  // namespace cairn::code
