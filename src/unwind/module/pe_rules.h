#pragma once

#include "binary/pe_image.h"
#include "unwind/module/module_rules.h"

namespace cairn {

// Null unless the image is for x64. It must outlive the rules.
std::unique_ptr<ModuleRules> RulesOfPe(const PeImage& image, const SourceList& sources);

// Where the function around an address starts, by its .pdata or else by its code.
std::function<std::optional<ModuleAddress>(ModuleAddress)> FunctionStarts(const PeImage& image,
                                                                          ModuleRules* rules);

}  // namespace cairn
