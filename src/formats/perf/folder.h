#pragma once

#include <string>

#include "formats/input.h"

namespace cairn {

// Whether `perf record` left this folder, as it does with --threads or --kcore.
bool IsPerfFolder(const std::string& path);
void ReadPerfFolder(const std::string& path, const SearchPaths& paths, ProfileBuilder& builder);

}  // namespace cairn
