#pragma once

#include <memory>

#include "binary/elf_image.h"
#include "unwind/rule_source.h"

namespace cairn {

// Rules from Go's own table. Null if the image has none, or is for another machine than x86-64.
// The image must outlive the result.
std::unique_ptr<RuleSource> OpenGoRules(const ElfImage& image);

}  // namespace cairn
