#pragma once

#include <string>

#include "profile/profile.h"
#include "symbols/debug_files.h"

namespace cairn {

// Reads a recording in any format, known by its content, and names its frames. "-" is standard
// input, and a folder is read as one recording. Throws an Error that names the file and the cause.
Profile OpenProfile(const std::string& path, const SearchPaths& paths);

}  // namespace cairn
