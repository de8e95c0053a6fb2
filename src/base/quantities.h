#pragma once

#include <optional>
#include <string>

#include "base/clock.h"

// Amounts as users write them. Each is absent if the text is none, or is negative.
namespace cairn {

// "1.5" is in seconds. "150ms", "10m" and "1h30m" have their units.
std::optional<Nanoseconds> ParseSeconds(const std::string& text);
// "4096", or "512K", "1.5G" or "10MiB". All units are powers of 1024.
std::optional<uint64_t> ParseBytes(const std::string& text);

}  // namespace cairn
