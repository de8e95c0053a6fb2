#pragma once

#include <memory>

#include "binary/elf_image.h"
#include "symbols/debug_files.h"
#include "symbols/namer.h"

namespace cairn {

// Names from DWARF: functions, inlined calls, files and lines. Null if the image has none.
// The image must outlive the result.
std::unique_ptr<Namer> OpenDwarfNamer(const ElfImage& image, const SearchPaths& paths);

}  // namespace cairn
