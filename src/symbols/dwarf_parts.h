#pragma once

#include <string>

#include "symbols/debug_files.h"

// Checks of the files and sections that libdw would read by itself. Each returns why they cannot be
// read, and what to do about it; or nothing.
namespace cairn {

std::string CheckCompression(const ElfImage& image);
// libdw opens this path as it stands, so it must lead to a regular file inside the process's root.
std::string CheckSplitFile(const std::string& path, const ElfImage& image,
                           const SearchPaths& paths);

}  // namespace cairn
