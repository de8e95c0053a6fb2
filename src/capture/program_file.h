#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace cairn {

// The real path of the file that exec would run; empty if there is none.
std::filesystem::path FindProgram(const std::string& name);

// Whether the command speaks of Python, or its program holds one, links one or is a script for one.
// This is only a hint.
bool LikelyRunsPython(std::span<const std::string> command);
bool LikelyRunsJava(std::span<const std::string> command);

}  // namespace cairn
