#pragma once

#include <memory>

#include "binary/elf_image.h"
#include "symbols/namer.h"

namespace cairn {

// Functions, inlined calls and lines from Go's own table. Null if the image has none.
// The image must outlive the result.
std::unique_ptr<Namer> OpenGoNamer(const ElfImage& image);

}  // namespace cairn
