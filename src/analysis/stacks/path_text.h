#pragma once

#include <string>
#include <vector>

#include "analysis/stacks/call_paths.h"
#include "base/json.h"

// How the reports of waits and of slow calls name threads, times and stacks.
namespace cairn {

std::string MillisecondsText(Nanoseconds time);
// "worker (12) of server (10)".
std::string ThreadAndProcessText(const Profile& profile, ThreadId id);
// Sets pid, process, tid and thread.
Json& SetThread(const Profile& profile, ThreadId id, Json& entry);

// These two go from the root.
std::vector<Symbol> ShownSymbolsOf(const CallPaths& paths, PathId path);
Json PathJson(const CallPaths& paths, PathId path);

}  // namespace cairn
