#pragma once

#include <filesystem>
#include <string>

namespace cairn {

// The real path of the file that exec would run; empty if there is none.
std::filesystem::path FindProgram(const std::string& name);

// Whether it holds a Python, links one, or is a script for one. This is only a hint.
bool LikelyRunsPython(const std::string& name);

}  // namespace cairn
