#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "analysis/latency/timed_calls.h"
#include "analysis/query/field_text.h"
#include "analysis/time/event_tracks.h"
#include "analysis/time/span_tracks.h"
#include "analysis/time/task_tracks.h"
#include "profile/spans.h"
#include "server/answers.h"

namespace cairn::answers {
namespace {

// One byte a bin, as a share of the peak. Whatever is above zero stays so.
Json SeriesOf(const std::vector<double>& bins) {
  if (bins.empty()) return {};
  constexpr double kRoundingError = 1e-9;
  const double peak = std::max(std::ranges::max(bins), 0.0);
  std::string levels;
  for (const double value : bins) {
    const bool any = peak > 0 && value > peak * kRoundingError;
    levels += static_cast<char>(any ? std::max(std::lround(value / peak * UINT8_MAX), 1L) : 0);
  }
  return Json::Object({{"peak", peak}, {"levels", absl::Base64Escape(levels)}});
}

Json TaskOf(const TaskTrack& track, const std::string& name, uint32_t number) {
  return Json::Object({{"id", track.id},
                       {"name", name},
                       {"number", number},
                       {"weight", track.weight},
                       {"busy", SeriesOf(track.bins)}});
}

}  // namespace

Json Tasks(Workspace& workspace, const Query& query) {
  const Profile& profile = workspace.recorded();
  const TaskTracks tracks(profile, SelectionOf(query, profile),
                          {.bins = PixelsOf(query), .search = query.Text("search")});
  const auto thread_of = [&](const ThreadTrack& track) -> Json {
    const Thread& thread = profile.threads[track.id];
    return TaskOf(track, thread.name, thread.tid)
        .Set("blocked", SeriesOf(track.blocked))
        .Set("ready", SeriesOf(track.ready));
  };
  const std::vector<std::string> arguments = TellingArguments(profile);
  const auto process_of = [&](const ProcessTrack& track) -> Json {
    const Process& process = profile.processes[track.id];
    return TaskOf(track, process.name, process.pid)
        .Set("commandLine", CommandLineText(process.command_line))
        .Set("arguments", arguments[track.id])
        .Set("threads", ListOf(track.threads, thread_of))
        .Set("unlisted", track.unlisted_threads);
  };
  return Json::Object({{"isCpu", tracks.is_cpu},
                       {"processes", ListOf(tracks.processes, process_of)},
                       {"unlisted", tracks.unlisted_processes}});
}

Json Events(Workspace& workspace, const Query& query) {
  constexpr std::array<std::string_view, 4> kShapes = {"events", "heap", "resident", "losses"};
  const Profile& profile = workspace.recorded();
  const auto track_of = [&](const EventTrack& track) {
    Json names = Json::Array();
    for (const auto& [bin, name] : track.names) {
      names.Push(ListOf(std::array<Json, 2>{bin, profile.strings[name]}));
    }
    return Json::Object({{"shape", kShapes.at(static_cast<size_t>(track.shape))},
                         {"event", profile.events[track.kind].kind.name},
                         {"count", track.count},
                         {"peakTime", track.peak_time},
                         {"amount", SeriesOf(track.bins)},
                         {"lasting", SeriesOf(track.lasting)},
                         {"names", names}});
  };
  const std::vector<EventTrack> tracks =
      EventTracks(profile, SelectionOf(query, profile), PixelsOf(query));
  return Json::Object({{"tracks", ListOf(tracks, track_of)}});
}

Json ChosenTasks(Workspace& workspace, const Query& query) {
  const Profile& profile = workspace.recorded();
  const std::vector<uint64_t> processes = query.Numbers("processes");
  const std::vector<uint64_t> threads = query.Numbers("threads");
  std::set<uint32_t> numbers;
  std::string name;
  for (const ThreadId id :
       SelectionOf(query, profile).exact_threads.value_or(std::vector<ThreadId>())) {
    const Thread& thread = profile.threads[id];
    const Process& process = profile.processes[thread.process];
    numbers.insert(threads.empty() ? process.pid : thread.tid);
    name = threads.empty() ? process.name : thread.name;
  }
  return Json::Object({{"noun", threads.empty() ? "process" : "thread"},
                       {"numbers", ListOf(numbers)},
                       {"name", processes.size() + threads.size() == 1 ? name : ""}});
}

Json Spans(Workspace& workspace, const Query& query) {
  const Profile& profile = workspace.recorded();
  const auto track_of = [&](const SpanTrack& track) {
    const EventKind& kind = profile.events[track.kind].kind;
    const auto span_of = [&](const SpanTrack::Span& span) {
      constexpr size_t kMostCharacters = 200;
      return ListOf(std::array<Json, 4>{
          span.from, span.to, fmt::format("{:.{}}", profile.strings[span.name], kMostCharacters),
          span.count});
    };
    const bool has_names = kind.name == spans::kSpanEvent || kind.name == spans::kMarkEvent;
    return Json::Object({{"thread", track.thread},
                         {"event", kind.name},
                         {"title", has_names ? kind.name + "s" : NameOfCall(profile, kind, {})},
                         {"count", track.count},
                         {"levels", ListOf(track.levels, [&](const auto& level) {
                            return ListOf(level, span_of);
                          })}});
  };
  constexpr size_t kPixelsForEach = 2;
  const size_t bins = PixelsOf(query) / kPixelsForEach + 1;
  return Json::Object(
      {{"tracks", ListOf(SpanTracks(profile, SelectionOf(query, profile), bins), track_of)}});
}

}  // namespace cairn::answers
