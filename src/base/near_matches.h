#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cairn {

// The few names that hold `wanted` or are a typo away from it, nearest first.
std::vector<std::string> NearMatches(std::string_view wanted, std::span<const std::string> names);

// "; did you mean a, b?", or nothing.
std::string DidYouMean(std::string_view wanted, std::span<const std::string> names);

}  // namespace cairn
