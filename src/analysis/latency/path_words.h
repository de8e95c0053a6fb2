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

enum class StackForm : uint8_t {
  kFrames,     // A list, from the root.
  kWithChain,  // An object with that as "frames", and the innermost in words as "chain".
};

Json StackJson(const CallPaths& paths, PathId path, StackForm form);
Json StepsJson(const CallPaths& paths, const std::vector<PathStep>& steps, StackForm form);

}  // namespace cairn
