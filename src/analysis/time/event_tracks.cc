#include "analysis/time/event_tracks.h"

#include "analysis/heap/allocations.h"
#include "analysis/heap/heap_sizes.h"
#include "analysis/query/weight.h"
#include "analysis/time/histogram.h"
#include "analysis/time/level_track.h"
#include "profile/waits.h"

namespace cairn {
namespace {

std::optional<size_t> FirstFieldOf(const EventKind& kind, FieldType type,
                                   std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const std::optional<size_t> field = kind.FindField(name, type)) return field;
  }
  return std::nullopt;
}

EventTrack HeapTrack(const Profile& profile, const Selection& selection, size_t bins) {
  EventTrack track{EventTrack::Shape::kHeap};
  const Nanoseconds end = EndOfPicture(profile, selection);
  LevelTrack live(selection.from, end, bins);
  FollowLiveBytes(
      Allocations(profile, selection), {}, selection.from, end,
      [&](Nanoseconds time, ThreadId, uint64_t bytes) { live.Set(time, live.level() + bytes); });
  track.peak_time = live.peak_time();
  for (const uint64_t bytes : live.Finish()) track.bins.push_back(static_cast<double>(bytes));
  return track;
}

EventTrack ResidentTrack(const Profile& profile, const Selection& selection, size_t bins) {
  EventTrack track{.shape = EventTrack::Shape::kResident, .bins = std::vector<double>(bins)};
  if (const auto sizes =
          ResidentSizesOf(profile, selection, bins, EndOfPicture(profile, selection)))
    std::ranges::copy(sizes->bins, track.bins.begin());
  return track;
}

EventTrack PlainTrack(const EventSet& events, const EventFilter& filter, Histogram begun,
                      size_t bins) {
  EventTrack track;
  const Weight count(events.kind, kCountField);
  const auto lengths =
      FirstFieldOf(events.kind, FieldType::kDuration, {"marker_duration", "duration", "latency"});
  const auto names = FirstFieldOf(events.kind, FieldType::kText, {"marker_name", "name"});
  ScanRequest request =
      filter.Request(count.columns().Add(kTimeColumn).AddField(lengths).AddField(names));
  if (lengths) request.lengths = {*lengths};
  Histogram lasting = begun;
  std::vector<int64_t> longest(bins, -1);
  OrderedScan(events, request).ForEachRow([&](const EventBlock& block, size_t row) {
    const Nanoseconds time = block.times[row];
    const int64_t length = lengths ? std::max<int64_t>(block.values[*lengths][row], 0) : 0;
    lasting.AddLevel(time, time + length, 1);
    if (time < filter.from()) return;
    track.count += count.Of(block, row);
    begun.AddPoint(time, static_cast<double>(count.Of(block, row)));
    if (!names || length <= longest[begun.BinOf(time)]) return;
    longest[begun.BinOf(time)] = length;
    track.names[begun.BinOf(time)] = block.values[*names][row];
  });
  if (lengths) track.lasting = lasting.Values();
  track.bins = begun.Values();
  return track;
}

}  // namespace

std::vector<EventTrack> EventTracks(const Profile& profile, const Selection& selection,
                                    size_t bins) {
  Selection plain = selection;
  plain.weight.clear();
  const EventFilter filter(profile, plain);
  const Histogram blank(filter.from(), EndOfPicture(profile, selection), bins);
  std::map<KindId, std::pair<uint64_t, Histogram>> losses;
  for (const Loss& loss : profile.losses) {
    // A loss may be noticed after the last event.
    const Nanoseconds time = std::min(loss.time, profile.Duration());
    if (loss.count == 0 || time < filter.from() || time >= filter.to()) continue;
    auto& [count, histogram] = losses.try_emplace(loss.kind, 0, blank).first->second;
    count += loss.count;
    histogram.AddPoint(time, static_cast<double>(loss.count));
  }
  std::vector<EventTrack> tracks;
  tracks.reserve(losses.size());
  for (const auto& [kind, lost] : losses) {
    tracks.push_back({EventTrack::Shape::kLosses, kind, lost.first, lost.second.Values()});
  }
  for (KindId kind = 0; kind < profile.events.size(); ++kind) {
    const EventSet& events = profile.events[kind];
    const std::string& name = events.kind.name;
    if (events.empty() || name == kProfileEvent || name == waits::kEvent) continue;
    if (HasLifetimes(events.kind)) {
      tracks.push_back(HeapTrack(profile, plain, bins));
    } else if (name == kResidentEvent) {
      tracks.push_back(ResidentTrack(profile, plain, bins));
    } else {
      tracks.push_back(PlainTrack(events, filter, blank, bins));
    }
    tracks.back().kind = kind;
  }
  return tracks;
}

}  // namespace cairn
