#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"

namespace cairn {

// Which functions, by FunctionId, have this exact name, or match it if it is a /regex/.
// Throws a UsageError for a bad regex.
std::vector<bool> MatchFunctions(const Profile& profile, const std::string& pattern);

// Says that no function matches, and lists those that nearly do.
std::string ExplainMissingFunction(const Profile& profile, const std::string& pattern);

// Which stacks, by StackId, hold one of those functions.
std::vector<bool> StacksWith(const Profile& profile, const std::vector<bool>& functions);

}  // namespace cairn
