#include "profile/time_range.h"

#include <absl/time/time.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <set>

#include "base/quantities.h"

// Local times go through the C library, since Abseil does not know all forms of $TZ.
namespace cairn {
namespace {

constexpr time_t kSecondsInDay = 86'400;

Nanoseconds Since1970(absl::Time time) { return std::max<int64_t>(absl::ToUnixNanos(time), 0); }

tm LocalFieldsOf(Nanoseconds since_1970) {
  return fmt::localtime(static_cast<time_t>(since_1970 / kSecond));
}

// Adds the times at which the local clock shows this. There are two in the hour in which summer
// time ends. For the hour that it skips, there is the one that would have been.
void AddOccurrences(time_t shown, Nanoseconds fraction, std::set<Nanoseconds>& times) {
  bool has_any = false;
  for (const int is_summer : {0, 1, -1}) {
    tm fields = fmt::gmtime(shown);
    fields.tm_isdst = is_summer;
    const time_t time = mktime(&fields);
    if (is_summer < 0 ? has_any : time + fields.tm_gmtoff != shown) continue;
    has_any = true;
    times.insert(std::max<time_t>(time, 0) * kSecond + fraction);
  }
}

// All that a moment may mean, since 1970. For a time of day, those of the days around `near`.
std::set<Nanoseconds> MeaningsOf(Moment moment, Nanoseconds start, Nanoseconds near) {
  using enum Moment::Form;
  if (moment.form == kSinceStart) return {start + std::min(moment.value, kEndOfTime - start)};
  if (moment.form == kSince1970) return {moment.value};
  std::set<Nanoseconds> times;
  const auto shown = static_cast<time_t>(moment.value / kSecond);
  if (moment.form == kSinceLocal1970) {
    AddOccurrences(shown, moment.value % kSecond, times);
    return times;
  }
  const time_t today =
      (static_cast<time_t>(near / kSecond) + LocalFieldsOf(near).tm_gmtoff) / kSecondsInDay;
  for (time_t day = today - 2; day <= today + 1; ++day)
    AddOccurrences(day * kSecondsInDay + shown, moment.value % kSecond, times);
  return times;
}

// If none lies in the span, it is the nearest.
Nanoseconds LatestIn(const std::set<Nanoseconds>& times, Nanoseconds start, Nanoseconds end) {
  return std::ranges::min(times, {}, [&](Nanoseconds time) {
    return std::pair(time < start ? start - time : time - std::min(time, end), ~time);
  });
}

}  // namespace

std::optional<Moment> Moment::Parse(const std::string& text) {
  if (const std::optional<Nanoseconds> seconds = ParseSeconds(text)) return Moment{*seconds};
  absl::Time time;
  for (const std::string clock : {"%H:%M:%E*S", "%H:%M"}) {
    if (absl::ParseTime(clock, text, &time, nullptr) && time != absl::InfiniteFuture())
      return Moment{Since1970(time), Form::kSinceMidnight};
    for (const char* date : {"%Y-%m-%d%ET", "%Y-%m-%d "}) {
      if (absl::ParseTime(date + clock + "%Ez", text, &time, nullptr))
        return Moment{Since1970(time), Form::kSince1970};
      if (absl::ParseTime(date + clock, text, &time, nullptr))
        return Moment{Since1970(time), Form::kSinceLocal1970};
    }
  }
  return std::nullopt;
}

std::string TimeRange::Resolve(DatedSpan span) {
  if (!HasClockTimes()) return "";
  const Nanoseconds start = span.start;
  const Nanoseconds end = start + span.duration;
  const bool has_from = from.form != Moment::Form::kSinceStart || from.value > 0;
  const std::set<Nanoseconds> firsts = MeaningsOf(from, start, end);
  const Nanoseconds first = LatestIn(firsts, start, end);
  const std::set<Nanoseconds> lasts = MeaningsOf(to, start, has_from ? first : end);
  const auto after = lasts.lower_bound(first);
  const Nanoseconds last = has_from && after != lasts.end() ? *after : LatestIn(lasts, start, end);
  from = {first - std::min(first, start)};
  to = {last == kEndOfTime ? last : last - std::min(last, start)};
  if (first > end || last <= start) {
    return fmt::format("the range lies outside the recording, which is from {} to {}",
                       LocalTimeText(start), LocalTimeText(end));
  }
  const auto is_inside = [&](Nanoseconds time) { return time >= start && time <= end; };
  if (std::ranges::count_if(has_from ? firsts : lasts, is_inside) < 2) return "";
  return fmt::format(
      "the range {} {}; for an earlier time that reads the same, give its date and zone",
      has_from ? "starts" : "ends", LocalTimeText(has_from ? first : last));
}

std::string LocalTimeText(Nanoseconds since_1970) {
  return fmt::format("{:%Y-%m-%d %H:%M:%S %Z}", LocalFieldsOf(since_1970));
}

}  // namespace cairn
