#pragma once

#include <string>

#include "analysis/latency/critical_path.h"
#include "base/json.h"

// A critical path in words, and as JSON.
namespace cairn {

// Innermost first, on one line.
std::string ChainOf(const CallPaths& paths, PathId path, size_t most_frames);
// A thread, "a timer", "the disk" and so on. Empty if it is not known.
std::string WakerOf(const Profile& profile, const PathStep& step);
// It follows the longest step of each thread.
std::string SentenceOf(const CallPaths& paths, const PathStep& first);
Json StepsJson(const CallPaths& paths, const std::vector<PathStep>& steps);

}  // namespace cairn
