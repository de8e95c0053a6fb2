#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cairn::json {

// JSON that was cut short, up to its last whole value and with its brackets closed.
// Absent if the text leaves no bracket open.
std::optional<std::string> CloseCutJson(std::string_view text);

// What is wrong with the text, and at which offset. Empty if nothing is found.
std::string DescribeJsonFault(std::string_view text);

}  // namespace cairn::json
