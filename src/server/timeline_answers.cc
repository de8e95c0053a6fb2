#include <absl/strings/escaping.h>

#include <cmath>

#include "analysis/query/field_text.h"
#include "analysis/time/event_tracks.h"
#include "analysis/time/task_tracks.h"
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

size_t BinsOf(const Query& query) {
  return std::max<uint64_t>(query.Number("pixels", kMaxPixels).value_or(0), 1);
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
                          {.bins = BinsOf(query), .search = query.Text("search")});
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
  constexpr std::array<std::string_view, 3> kShapes = {"events", "heap", "losses"};
  const Profile& profile = workspace.recorded();
  const auto track_of = [&](const EventTrack& track) {
    Json names = Json::Array();
    for (const auto& [bin, name] : track.names) {
      names.Push(ListOf(std::array<Json, 2>{bin, profile.strings[name]}));
    }
    return Json::Object({{"shape", kShapes.at(static_cast<size_t>(track.shape))},
                         {"event", profile.events[track.kind].kind.name},
                         {"count", track.count},
                         {"amount", SeriesOf(track.bins)},
                         {"lasting", SeriesOf(track.lasting)},
                         {"names", names}});
  };
  const std::vector<EventTrack> tracks =
      EventTracks(profile, SelectionOf(query, profile), BinsOf(query));
  return Json::Object({{"tracks", ListOf(tracks, track_of)}});
}

}  // namespace cairn::answers
