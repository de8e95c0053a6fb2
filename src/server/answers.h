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
Json Events(Workspace& workspace, const Query& query);
Json Summary(Workspace& workspace, const Query& query);
Json Nameless(Workspace& workspace, const Query& query);
Json Doctor(Workspace& workspace, const Query& query, const SearchPaths& paths);
Json Source(Workspace& workspace, const Query& query, const SourceFolders& folders);
// What the recording holds, and the selection with which the page starts.
Json Info(const Profile& profile, const Selection& start);

using GroupId = GroupTree::GroupId;

inline constexpr uint64_t kMaxPixels = 4096;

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

}  // namespace cairn::answers
