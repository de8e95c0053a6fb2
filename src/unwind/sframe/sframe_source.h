#pragma once

#include <memory>

#include "binary/elf_image.h"
#include "unwind/rule_source.h"

namespace cairn {

// Reads SFrame versions 1 to 3. Null if the image has none that can be read.
std::unique_ptr<RuleSource> OpenSframe(const ElfImage& image);

}  // namespace cairn
