#pragma once

#include <memory>

#include "binary/elf_image.h"
#include "unwind/rule_source.h"

namespace cairn {

// These return null if the image has no such table. The image must outlive the source.
std::unique_ptr<RuleSource> OpenEhFrame(const ElfImage& image);
std::unique_ptr<RuleSource> OpenDebugFrame(const ElfImage& image);

}  // namespace cairn
