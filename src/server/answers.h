#pragma once

#include "server/source_folders.h"
#include "server/workspace.h"
#include "symbols/debug_files.h"

// The answers to the page's queries. ui/src/api.ts describes each of them.
namespace cairn::answers {

Json Table(Workspace& workspace, const Query& query);
Json Functions(Workspace& workspace, const Query& query);
Json Flame(Workspace& workspace, const Query& query);
Json Chart(Workspace& workspace, const Query& query);
Json Tasks(Workspace& workspace, const Query& query);
Json ChosenTasks(Workspace& workspace, const Query& query);
Json Events(Workspace& workspace, const Query& query);
Json Spans(Workspace& workspace, const Query& query);
Json Waits(Workspace& workspace, const Query& query);
Json Slowest(Workspace& workspace, const Query& query);
Json Path(Workspace& workspace, const Query& query);
Json Growth(Workspace& workspace, const Query& query);
Json Summary(Workspace& workspace, const Query& query);
Json Nameless(Workspace& workspace, const Query& query);
Json Doctor(Workspace& workspace, const Query& query, const SearchPaths& paths);
Json Source(Workspace& workspace, const Query& query, const SourceFolders& folders,
            const SearchPaths& paths);
// What the recording holds, and the selection with which the page starts.
Json Info(const Workspace& workspace, const Selection& start,
          const std::vector<std::string>& where);
// The weight with which the page starts. The commands count events instead.
std::string_view FirstWeightOf(const Profile& profile, const EventKind& kind);
// The stretches of time that an agent's store covers.
Json Store(const std::string& folder);

using GroupId = GroupTree::GroupId;

inline constexpr uint64_t kMaxPixels = 4096;
inline constexpr uint64_t kMaxRowsAtOnce = 10'000;

// A JSON list of convert(item).
Json ListOf(const auto& items, auto convert) {
  Json list = Json::Array();
  for (const auto& item : items) list.Push(convert(item));
  return list;
}

Json ListOf(const auto& items) {
  return ListOf(items, [](const auto& item) { return Json(item); });
}

inline Json Empty(const std::string& reason) { return Json::Object({{"empty", reason}}); }

inline size_t PixelsOf(const Query& query) {
  return std::max<uint64_t>(query.Number("pixels", kMaxPixels).value_or(0), 1);
}

// The indexes of the rows that the query asks for.
inline auto WindowOf(const Query& query, size_t count) {
  const size_t first = std::min<size_t>(query.Number("first").value_or(0), count);
  const size_t limit = query.Number("limit", kMaxRowsAtOnce).value_or(0);
  return std::views::iota(first, std::min(count, first + limit));
}

// The index of the row that the query wants found, or null.
Json Find(const Query& query, const auto& rows, auto hash_of) {
  const std::optional<uint64_t> wanted = query.Number("find");
  const auto found = wanted ? std::ranges::find(rows, *wanted, hash_of) : rows.end();
  return found != rows.end() ? Json(int64_t{found - rows.begin()}) : Json();
}

// JavaScript's numbers hold it exactly.
inline uint64_t IdOfName(const std::string& name, const std::string& module) {
  return std::hash<std::string>()(name + '\n' + module) >> 16;
}

// Makes a frame a row of a table without levels.
inline Json AsFunctionRow(Json frame, uint64_t id, const Json& values) {
  return frame.Set("id", id)
      .Set("key", "function")
      .Set("depth", 0)
      .Set("parent", -1)
      .Set("open", false)
      .Set("opens", false)
      .Set("values", values);
}

}  // namespace cairn::answers
