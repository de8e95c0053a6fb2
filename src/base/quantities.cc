#include "base/quantities.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace cairn {

std::optional<Nanoseconds> ParseSeconds(const std::string& text) {
  constexpr double kMost = 1e10;
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || end != text.data() + text.size()) {
    absl::Duration duration;
    if (!absl::ParseDuration(text, &duration)) return std::nullopt;
    seconds = absl::ToDoubleSeconds(duration);
  }
  if (std::isnan(seconds) || seconds < 0) return std::nullopt;
  return static_cast<Nanoseconds>(std::round(std::min(seconds, kMost) * kSecond));
}

std::optional<uint64_t> ParseBytes(const std::string& text) {
  constexpr std::string_view kUnits = "kmgtpe";
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const std::string rest = absl::AsciiStrToLower(end);
  absl::string_view unit = absl::StripAsciiWhitespace(rest);
  if (unit.size() != 3 || !absl::ConsumeSuffix(&unit, "ib")) absl::ConsumeSuffix(&unit, "b");
  const size_t power = unit.size() == 1 ? kUnits.find(unit[0]) + 1 : 0;
  const double bytes = std::ldexp(number, static_cast<int>(10 * power));
  const bool is_whole = power != 0 || (unit.empty() && bytes == std::floor(bytes));
  if (error != std::errc() || !is_whole || std::isnan(bytes) || bytes < 0 || bytes >= 0x1p63)
    return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

}  // namespace cairn
