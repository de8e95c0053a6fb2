#pragma once

#include <string>

#include "formats/store.h"
#include "symbols/debug_files.h"

namespace cairn {

// Reads a recording in any format, known by its content, and names its frames. "-" is standard
// input, and a folder is read as one recording. Throws an Error that names the file and the cause.
Profile OpenProfile(const std::string& path, const SearchPaths& paths);
// The same, and it resolves the range. Of an agent's store it reads only what the range needs.
Profile OpenProfile(const std::string& path, const SearchPaths& paths, TimeRange& range,
                    StoreOrigin origin);

}  // namespace cairn
