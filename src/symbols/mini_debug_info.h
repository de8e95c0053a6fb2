#pragma once

#include <memory>

#include "binary/elf_image.h"

namespace cairn {

// The compressed file in .gnu_debugdata, with the symbols that .dynsym lacks. Null if there is
// none, or it is damaged or too large.
std::unique_ptr<ElfImage> OpenMiniDebugInfo(const ElfImage& image);

}  // namespace cairn
