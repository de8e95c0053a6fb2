#include "profile/facts.h"

#include <absl/time/time.h>

#include <charconv>

#include "profile/losses.h"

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

bool IsSum(std::string_view key) {
  return key == kFinishedInKernel || key == kHandedOver || losses::IsKey(key);
}

Sums SumsOf(const Profile& profile) {
  Sums sums;
  for (const auto& [key, text] : profile.facts) {
    if (IsSum(key)) sums[key] = Number(profile, key).value_or(0);
  }
  return sums;
}

Sums Since(const Sums& earlier, Sums later) {
  for (const auto& [key, sum] : earlier) later[key] -= std::min(sum, later[key]);
  return later;
}

std::string StartedText(const Profile& profile) {
  const std::optional<uint64_t> started = Number(profile, kStarted);
  if (!started || *started > INT64_MAX) return "";
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixNanos(*started),
                          absl::UTCTimeZone());
}

}  // namespace cairn::facts
