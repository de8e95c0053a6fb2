#pragma once

#include "audit/check.h"

namespace cairn {

// Throws an Error unless it is a whole program or library, for a machine that Cairn knows.
std::unique_ptr<ElfImage> OpenCheckableElf(const std::string& path);

std::unique_ptr<BinaryCheck> CheckElf(std::unique_ptr<ElfImage> image, const SearchPaths& paths);

}  // namespace cairn
