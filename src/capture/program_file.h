#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "ingest/runtimes/interpreters.h"

namespace cairn {

// The real path of the file that exec would run; empty if there is none.
std::filesystem::path FindProgram(const std::string& name);

// The runtimes that the command speaks of, or that its program holds, links or is a script for.
// This is only a hint.
std::vector<ReaderKind> LikelyRuntimesOf(std::span<const std::string> command);

}  // namespace cairn
