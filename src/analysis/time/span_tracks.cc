#include "analysis/time/span_tracks.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "analysis/query/event_span.h"
#include "analysis/time/histogram.h"
#include "profile/spans.h"

namespace cairn {
namespace {

class TrackFiller {
 public:
  TrackFiller(ThreadId thread, KindId kind) : track_{thread, kind} {}

  // Spans must come in the order of their starts.
  void Add(SpanTrack::Span span, size_t bin) {
    ++track_.count;
    const size_t level =
        std::ranges::find_if(ends_, [&](const End& end) { return end.time <= span.from; }) -
        ends_.begin();
    if (level == SpanTrack::kMaxLevels) return;
    if (level == ends_.size()) {
      ends_.emplace_back();
      track_.levels.emplace_back();
    }
    std::vector<SpanTrack::Span>& spans = track_.levels[level];
    if (std::exchange(ends_[level], {span.to, bin}).bin != bin) return spans.push_back(span);
    span.count = ++spans.back().count;
    if (span.to - span.from > spans.back().to - spans.back().from) spans.back() = span;
  }

  SpanTrack Take() { return std::move(track_); }

 private:
  struct End {
    Nanoseconds time = 0;
    size_t bin = SIZE_MAX;  // In which the last span began.
  };

  SpanTrack track_;
  std::vector<End> ends_;
};

}  // namespace

std::vector<SpanTrack> SpanTracks(const Profile& profile, const Selection& selection, size_t bins) {
  const EventFilter filter(profile, {.from = selection.from,
                                     .to = selection.to,
                                     .focus = selection.focus,
                                     .ignore = selection.ignore});
  const Histogram grid(selection.from, EndOfPicture(profile, selection), bins);
  std::vector<TrackFiller> fillers;
  const auto has_room_for = [&](ThreadId thread) {
    const bool is_selected =
        selection.exact_threads && std::ranges::binary_search(*selection.exact_threads, thread);
    return fillers.size() < SpanTrack::kMaxTracks * (is_selected ? 2 : 1);
  };
  for (KindId kind = 0; kind < profile.events.size(); ++kind) {
    const EventSet& events = profile.events[kind];
    const bool is_mark = events.kind.name == spans::kMarkEvent;
    if (!is_mark && !spans::IsProgramsWork(events.kind)) continue;
    const std::optional<size_t> name =
        is_mark || events.kind.name == spans::kSpanEvent
            ? events.kind.FindField(spans::kNameField, FieldType::kText)
            : std::nullopt;
    const EventSpan lasting(events.kind);
    ScanRequest request = filter.Request(Columns{kTimeColumn, kThreadColumn}.AddField(name));
    request.lengths = lasting.lengths();
    for (const size_t field : request.lengths) request.columns.AddField(field);
    absl::flat_hash_map<ThreadId, size_t> indexes;
    OrderedScan(events, request).ForEachRow([&](const EventBlock& block, size_t row) {
      const SpanTrack::Span span{block.times[row], lasting.EndOf(block, row),
                                 static_cast<StringId>(name ? block.values[*name][row] : 0)};
      const ThreadId thread = block.threads[row];
      if (span.to < selection.from || (!indexes.contains(thread) && !has_room_for(thread))) return;
      const auto [entry, added] = indexes.try_emplace(thread, fillers.size());
      if (added) fillers.emplace_back(thread, kind);
      fillers[entry->second].Add(span, grid.BinOf(std::max(span.from, selection.from)));
    });
  }
  std::vector<SpanTrack> tracks;
  std::ranges::transform(fillers, std::back_inserter(tracks), &TrackFiller::Take);
  return tracks;
}

}  // namespace cairn
