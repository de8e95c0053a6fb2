#include "profile/losses.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "profile/facts.h"

namespace cairn::losses {

bool IsKey(std::string_view key) { return std::ranges::count(kAll, key, &Kind::key) > 0; }

uint64_t Total(const Profile& profile) {
  uint64_t total = 0;
  for (const Kind& kind : kAll) total += facts::Number(profile, kind.key).value_or(0);
  return total;
}

std::string Describe(const Profile& profile) {
  std::vector<std::string> parts;
  for (const auto& [key, one, several] : kAll) {
    const uint64_t count = facts::Number(profile, key).value_or(0);
    if (count > 0)
      parts.push_back(fmt::format("{} {}", WithCommas(count), count == 1 ? one : several));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::optional<Nanoseconds> NoticeablyUnsampled(const Profile& profile, Nanoseconds sampled) {
  constexpr double kNoticeablePercent = 5;
  const Nanoseconds charged = facts::Number(profile, facts::kCommandCpu).value_or(0);
  const Nanoseconds unsampled = charged - std::min(charged, sampled);
  const bool noticeable = facts::Text(profile, facts::kCapture) == "copy" &&
                          Percent(unsampled, charged) >= kNoticeablePercent;
  return noticeable ? std::optional(unsampled) : std::nullopt;
}

}  // namespace cairn::losses
