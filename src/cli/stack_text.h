#pragma once

#include <string>

#include "analysis/stacks/call_paths.h"
#include "cli/output.h"

// How `waits` and `slowest` show threads, times and stacks.
namespace cairn {

std::string MillisecondsText(Nanoseconds time);
// "worker (12) of server (10)".
std::string ThreadAndProcessText(const Profile& profile, ThreadId id);
// Sets pid, process, tid and thread.
Json& SetThread(const Profile& profile, ThreadId id, Json& entry);

// From the root.
Json PathJson(const CallPaths& paths, PathId path);
// Innermost first. The kernel's frames share a line, since the program's matter more.
void PrintPath(const CallPaths& paths, PathId path, std::string_view indent, Output& out);

}  // namespace cairn
