#pragma once

#include <optional>
#include <string>

#include "base/clock.h"

namespace cairn {

// A time as a user gives it.
struct Moment {
  // The last two are by the local clock, which shows some times twice.
  enum class Form : uint8_t { kSinceStart, kSince1970, kSinceMidnight, kSinceLocal1970 };

  // Seconds, with a unit or without; a local time of day; or a date and a time as in RFC 3339,
  // which is local if it has no zone.
  static std::optional<Moment> Parse(const std::string& text);

  Nanoseconds value = 0;
  Form form = Form::kSinceStart;
};

// The time that a recording covers.
struct DatedSpan {
  Nanoseconds start = 0;  // Since 1970.
  Nanoseconds duration = 0;
};

// What --from and --to say.
struct TimeRange {
  bool HasClockTimes() const {
    return from.form != Moment::Form::kSinceStart || to.form != Moment::Form::kSinceStart;
  }
  // Turns both into times since the span's start. A local time is the latest such that is not
  // past the span's end, and `to` is then the first such after `from`. Returns a warning, or
  // nothing.
  std::string Resolve(DatedSpan span);

  Moment from;
  Moment to{kEndOfTime};
};

// Such as "2027-01-02 03:00:00 CET", in the local zone.
std::string LocalTimeText(Nanoseconds since_1970);

}  // namespace cairn
