#pragma once

#include "binary/elf_image.h"

namespace cairn {

// Whether the optimiser has dropped arguments or the result of the function at this address, which
// LLVM does without giving it another name. Absent if the image has no DWARF for it.
std::optional<bool> HasChangedSignature(const ElfImage& image, ModuleAddress function);

}  // namespace cairn
