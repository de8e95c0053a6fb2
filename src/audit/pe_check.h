#pragma once

#include "audit/check.h"
#include "binary/pe_image.h"

namespace cairn {

// Throws an Error if the image cannot be checked.
std::unique_ptr<BinaryCheck> CheckPe(std::unique_ptr<PeImage> image, const SearchPaths& paths);

}  // namespace cairn
