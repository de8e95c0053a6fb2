#include "profile/facts.h"

#include <absl/time/time.h>

#include <charconv>

namespace cairn::facts {

std::string_view Text(const Profile& profile, std::string_view key) {
  const auto found = profile.facts.find(key);
  return found != profile.facts.end() ? found->second : std::string_view();
}

std::optional<uint64_t> Number(const Profile& profile, std::string_view key) {
  const std::string_view text = Text(profile, key);
  uint64_t number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc()) return std::nullopt;
  return number;
}

std::string StartedText(const Profile& profile) {
  const std::optional<uint64_t> started = Number(profile, kStarted);
  if (!started || *started > INT64_MAX) return "";
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixNanos(*started),
                          absl::UTCTimeZone());
}

}  // namespace cairn::facts
