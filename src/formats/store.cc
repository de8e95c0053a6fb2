#include "formats/store.h"

#include <absl/time/time.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "formats/recording_folder.h"
#include "profile/reader.h"

namespace cairn {
namespace {

constexpr const char* kHourFormat = "%Y-%m-%dT%HZ";

std::string UtcText(const char* format, Nanoseconds since_1970) {
  const auto bounded = static_cast<int64_t>(std::min<Nanoseconds>(since_1970, INT64_MAX));
  return absl::FormatTime(format, absl::FromUnixNanos(bounded), absl::UTCTimeZone());
}

// An hour may be removed while it is listed.
std::vector<std::string> NamesInFolder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error == std::errc::permission_denied) Fail("cannot list {}: {}", folder, error.message());
  return names;
}

Nanoseconds EndOfSegment(const StoredSegment& segment) {
  return segment.span.start + segment.span.duration;
}

// The segments of the first of these hours that has any.
std::vector<StoredSegment> FirstFilledHour(const std::string& store, auto&& hours) {
  for (const std::string& hour : hours) {
    if (std::vector<StoredSegment> segments = ListStoreHour(store, hour); !segments.empty())
      return segments;
  }
  Fail("the store holds no segment yet");
}

// Time in which the agent did not run looks idle. Empty if there is too little to matter.
std::string DescribeGaps(const std::vector<StoredSegment>& segments, Nanoseconds from,
                         Nanoseconds to) {
  Nanoseconds covered = 0;
  Nanoseconds reached = from;
  for (const StoredSegment& segment : segments) {
    const Nanoseconds end = std::clamp(EndOfSegment(segment), reached, to);
    covered += end - std::min(end, std::max(segment.span.start, reached));
    reached = end;
  }
  if (from >= to || Percent(covered, to - from) >= 99) return "";
  return fmt::format(
      "the store covers only {:.1f} of the {:.1f} s from {} to {}; the rest looks idle",
      InUnits(covered, kSecond), InUnits(to - from, kSecond), LocalTimeText(from),
      LocalTimeText(to));
}

}  // namespace

StoredSegment StoredSegment::Covering(DatedSpan span, uint64_t number) {
  const Nanoseconds start = span.start / kMillisecond;
  const Nanoseconds end = (span.start + span.duration) / kMillisecond + 1;
  return {{start * kMillisecond, (end - start) * kMillisecond}, number};
}

std::string StoredSegment::Hour() const { return UtcText(kHourFormat, span.start); }

std::string StoredSegment::Path() const {
  return fmt::format("{}/{}-{}ms-{}.cairn", Hour(), UtcText("%H%M%E3S", span.start),
                     span.duration / kMillisecond, number);
}

std::vector<std::string> ListStoreHours(const std::string& store) {
  static const RE2 kHour(R"(\d{4}-\d\d-\d\dT\d\dZ)");
  std::vector<std::string> hours = NamesInFolder(store);
  std::erase_if(hours, [](const std::string& name) { return !RE2::FullMatch(name, kHour); });
  std::ranges::sort(hours);
  return hours;
}

std::vector<StoredSegment> ListStoreHour(const std::string& store, const std::string& hour) {
  static const RE2 kName(R"((\d\d)(\d\d)(\d\d)\.(\d{3})-([1-9]\d{0,11})ms-([1-9]\d{0,17})\.cairn)");
  absl::Time start;
  if (!absl::ParseTime(kHourFormat, hour, &start, nullptr) || start < absl::UnixEpoch()) return {};
  std::vector<StoredSegment> segments;
  for (const std::string& name : NamesInFolder(store + "/" + hour)) {
    std::string hours;
    uint64_t minutes = 0;
    uint64_t seconds = 0;
    uint64_t milliseconds = 0;
    StoredSegment segment;
    if (!RE2::FullMatch(name, kName, &hours, &minutes, &seconds, &milliseconds,
                        &segment.span.duration, &segment.number) ||
        !hour.ends_with(hours + "Z") || std::max(minutes, seconds) >= 60) {
      continue;
    }
    segment.span.start =
        absl::ToUnixNanos(start) + (minutes * 60 + seconds) * kSecond + milliseconds * kMillisecond;
    segment.span.duration *= kMillisecond;
    segments.push_back(segment);
  }
  std::ranges::sort(segments, {}, [](const StoredSegment& one) { return one.span.start; });
  return segments;
}

DatedSpan SpanOfStore(const std::string& store, const std::vector<std::string>& hours) {
  const Nanoseconds start = FirstFilledHour(store, hours).front().span.start;
  const std::vector<StoredSegment> latest = FirstFilledHour(store, hours | std::views::reverse);
  return {start, EndOfSegment(std::ranges::max(latest, {}, EndOfSegment)) - start};
}

bool IsSegmentOfStore(const std::string& file, const std::string& store) {
  std::error_code error;
  const std::filesystem::path hour = std::filesystem::canonical(file, error).parent_path();
  return !error && std::ranges::binary_search(ListStoreHours(store), hour.filename().string()) &&
         IsRecordingInFolder(file, store + "/" + hour.filename().string());
}

Profile ReadStore(const std::string& store, TimeRange& range, StoreOrigin origin) {
  const std::vector<std::string> hours = ListStoreHours(store);
  DatedSpan span = SpanOfStore(store, hours);
  const std::string warning = range.Resolve(span);
  const Nanoseconds from = span.start + std::min(range.from.value, span.duration);
  const Nanoseconds to = std::max(from, span.start + std::min(range.to.value, span.duration));
  // A segment lies in the hour of its start, which may be before the range's.
  auto hour = std::ranges::lower_bound(hours, UtcText(kHourFormat, from));
  if (hour != hours.begin()) --hour;
  std::vector<StoredSegment> chosen;
  for (const auto end = std::ranges::upper_bound(hours, UtcText(kHourFormat, to)); hour < end;
       ++hour) {
    std::ranges::copy_if(
        ListStoreHour(store, *hour), std::back_inserter(chosen),
        [&](const StoredSegment& one) { return one.span.start < to && EndOfSegment(one) > from; });
  }
  if (origin == StoreOrigin::kFirstRead && !chosen.empty()) {
    const Nanoseconds start = chosen.front().span.start;
    for (Moment* moment : {&range.from, &range.to}) {
      if (moment->value != kEndOfTime) moment->value -= std::min(moment->value, start - span.start);
    }
    span = {start, EndOfSegment(std::ranges::max(chosen, {}, EndOfSegment)) - start};
  }
  std::vector<std::string> paths;
  for (const StoredSegment& segment : chosen) paths.push_back(store + "/" + segment.Path());
  Profile profile = ReadCairnFiles(paths, span);
  for (const std::string& text : {warning, DescribeGaps(chosen, from, to)}) {
    if (!text.empty()) profile.warnings.push_back(text);
  }
  WarnOfSeveralRates(profile);
  return profile;
}

}  // namespace cairn
