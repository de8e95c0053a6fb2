#include "analysis/time/event_tracks.h"

#include "analysis/query/weight.h"
#include "analysis/time/histogram.h"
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

EventTrack HeapTrack(const EventSet& events, const EventFilter& filter, Histogram live) {
  EventTrack track{EventTrack::Shape::kHeap};
  const size_t released = *events.kind.FindField(kReleasedField);
  const Weight bytes(events.kind, kBytesField);
  const Weight count(events.kind, kCountField);
  ScanRequest request =
      filter.Request(bytes.columns().Add(count.columns()).Add(kTimeColumn).AddField(released));
  // What was allocated before the range may be live in it.
  request.from = 0;
  Scan(events, request).ForEachRow([&](const EventBlock& block, size_t row) {
    track.count += block.times[row] >= filter.from() ? count.Of(block, row) : 0;
    live.AddLevel(block.times[row], block.values[released][row],
                  static_cast<double>(bytes.Of(block, row)));
  });
  track.bins = live.Values();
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
  const Histogram blank(filter.from(), std::min(filter.to(), profile.Duration()), bins);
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
    const bool is_heap =
        events.kind.FindField(kReleasedField) && events.kind.FindField(kBytesField);
    tracks.push_back(is_heap ? HeapTrack(events, filter, blank)
                             : PlainTrack(events, filter, blank, bins));
    tracks.back().kind = kind;
  }
  return tracks;
}

}  // namespace cairn
