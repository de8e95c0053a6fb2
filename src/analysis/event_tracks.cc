#include "analysis/event_tracks.h"

#include "analysis/histogram.h"
#include "analysis/weight.h"
#include "profile/waits.h"

namespace cairn {
namespace {

const Column<int64_t>* FirstFieldOf(const EventTable& table, FieldType type,
                                    std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const std::optional<size_t> field = table.kind.FindField(name);
    if (field && table.kind.fields[*field].type == type) return &table.values[*field];
  }
  return nullptr;
}

// Calls visit(row), also for rows before the range, since what they began may reach into it.
void ForEachEarlierRow(const EventTable& table, const EventFilter& filter, auto visit) {
  for (size_t row = 0, end = table.LowerBound(filter.to()); row < end; ++row) {
    if (filter.HasThread(table.threads[row]) && filter.HasStack(table.stacks[row])) visit(row);
  }
}

EventTrack HeapTrack(const EventTable& table, const EventFilter& filter, Histogram live) {
  EventTrack track{EventTrack::Shape::kHeap};
  const Column<int64_t>& released = *table.FindValues(kReleasedField);
  const Weight bytes(table, kBytesField);
  const Weight count(table, kCountField);
  ForEachEarlierRow(table, filter, [&](size_t row) {
    track.count += table.times[row] >= filter.from() ? count.Of(row) : 0;
    live.AddLevel(table.times[row], released[row], static_cast<double>(bytes.Of(row)));
  });
  track.bins = live.Values();
  return track;
}

EventTrack PlainTrack(const EventTable& table, const EventFilter& filter, Histogram begun,
                      size_t bins) {
  EventTrack track;
  const Weight count(table, kCountField);
  const auto* lengths =
      FirstFieldOf(table, FieldType::kDuration, {"marker_duration", "duration", "latency"});
  const auto* names = FirstFieldOf(table, FieldType::kText, {"marker_name", "name"});
  const auto length_of = [&](size_t row) {
    return lengths != nullptr ? std::max<int64_t>((*lengths)[row], 0) : 0;
  };
  if (lengths != nullptr) {
    Histogram lasting = begun;
    ForEachEarlierRow(table, filter, [&](size_t row) {
      lasting.AddLevel(table.times[row], table.times[row] + length_of(row), 1);
    });
    track.lasting = lasting.Values();
  }
  std::vector<int64_t> longest(bins, -1);
  filter.ForEachRow(table, [&](size_t row) {
    track.count += count.Of(row);
    begun.AddPoint(table.times[row], static_cast<double>(count.Of(row)));
    if (names == nullptr) return;
    const size_t bin = begun.BinOf(table.times[row]);
    if (length_of(row) <= longest[bin]) return;
    longest[bin] = length_of(row);
    track.names[bin] = (*names)[row];
  });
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
    const EventTable& table = profile.events[kind];
    const std::string& name = table.kind.name;
    if (table.size() == 0 || name == kProfileEvent || name == waits::kEvent) continue;
    const bool is_heap =
        table.FindValues(kReleasedField) != nullptr && table.FindValues(kBytesField) != nullptr;
    tracks.push_back(is_heap ? HeapTrack(table, filter, blank)
                             : PlainTrack(table, filter, blank, bins));
    tracks.back().kind = kind;
  }
  return tracks;
}

}  // namespace cairn
