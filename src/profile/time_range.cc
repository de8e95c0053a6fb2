#include "profile/time_range.h"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.h"

namespace cairn {
namespace {

absl::Time DateOf(Nanoseconds since_1970) {
  return absl::FromUnixNanos(static_cast<int64_t>(std::min<Nanoseconds>(since_1970, INT64_MAX)));
}

Nanoseconds Since1970(absl::Time time) { return std::max<int64_t>(absl::ToUnixNanos(time), 0); }

// When the local clock shows this time, so many days after the day of `near`.
Nanoseconds OnDay(Nanoseconds near, int days, Nanoseconds since_midnight) {
  const absl::TimeZone zone = absl::LocalTimeZone();
  const absl::CivilSecond midnight(absl::ToCivilDay(DateOf(near), zone) + days);
  const absl::CivilSecond second = midnight + static_cast<int64_t>(since_midnight / kSecond);
  return Since1970(absl::FromCivil(second, zone)) + since_midnight % kSecond;
}

// If the span has no such time of day, it is the one that lies nearest to it.
Nanoseconds LatestIn(DatedSpan span, Nanoseconds since_midnight) {
  const Nanoseconds end = span.start + span.duration;
  const int day = OnDay(end, 0, since_midnight) <= end ? 0 : -1;
  const Nanoseconds latest = OnDay(end, day, since_midnight);
  const Nanoseconds next = OnDay(end, day + 1, since_midnight);
  return latest < span.start && next - end < span.start - latest ? next : latest;
}

Nanoseconds FirstAfter(Nanoseconds time, Nanoseconds since_midnight) {
  return OnDay(time, OnDay(time, 0, since_midnight) >= time ? 0 : 1, since_midnight);
}

}  // namespace

std::optional<Moment> Moment::Parse(const std::string& text) {
  if (const std::optional<Nanoseconds> seconds = ParseSeconds(text)) return Moment{*seconds};
  absl::Time time;
  for (const std::string clock : {"%H:%M:%E*S", "%H:%M"}) {
    if (absl::ParseTime(clock, text, &time, nullptr) && time != absl::InfiniteFuture())
      return Moment{Since1970(time), Form::kSinceMidnight};
    for (const char* date : {"%Y-%m-%d%ET", "%Y-%m-%d "}) {
      for (const char* zone : {"%Ez", ""}) {
        if (absl::ParseTime(date + clock + zone, text, absl::LocalTimeZone(), &time, nullptr))
          return Moment{Since1970(time), Form::kSince1970};
      }
    }
  }
  return std::nullopt;
}

std::string TimeRange::Resolve(DatedSpan span) {
  using enum Moment::Form;
  if (!HasClockTimes()) return "";
  const bool has_day_to_choose = from.form == kSinceMidnight || to.form == kSinceMidnight;
  const auto date_of = [&](Moment moment) {
    if (moment.form == kSinceMidnight) return LatestIn(span, moment.value);
    return moment.form == kSince1970 ? moment.value
                                     : span.start + std::min(moment.value, kEndOfTime - span.start);
  };
  const Nanoseconds first = date_of(from);
  const Nanoseconds last = to.form == kSinceMidnight && (from.form != kSinceStart || from.value > 0)
                               ? FirstAfter(first, to.value)
                               : date_of(to);
  const bool is_from_dated = from.form != kSinceStart;
  from = {first - std::min(first, span.start)};
  if (last != kEndOfTime) to = {last - std::min(last, span.start)};
  const Nanoseconds end = span.start + span.duration;
  if (first > end || last <= span.start) {
    return fmt::format("the range lies outside the recording, which is from {} to {}",
                       LocalTimeText(span.start), LocalTimeText(end));
  }
  constexpr Nanoseconds kDay = 86'400 * kSecond;
  if (!has_day_to_choose || span.duration < kDay) return "";
  return fmt::format("the range {} {}; give a date for another day",
                     is_from_dated ? "starts" : "ends",
                     LocalTimeText(is_from_dated ? first : last));
}

std::string LocalTimeText(Nanoseconds since_1970) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S %Z", DateOf(since_1970), absl::LocalTimeZone());
}

}  // namespace cairn
