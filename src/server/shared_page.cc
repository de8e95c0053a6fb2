#include "server/shared_page.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <filesystem>

#include "analysis/stacks/path_order.h"
#include "formats/export.h"
#include "profile/facts.h"
#include "server/answers.h"
#include "server/page.h"

// ui/src/shared/packed.ts describes the data, and reads it.
namespace cairn {
namespace {

using answers::ListOf;

// Lists the paths depth first. A function calls few others, so each call is written as its place
// among the callees that its caller has had so far. Those are small numbers, which compress well.
void PackCalls(const CallPaths& paths, const std::vector<PathId>& order, Json& data) {
  std::vector<uint32_t> depths(paths.nodes().size());
  std::vector<uint32_t> callee_counts(paths.symbols().size() + 1);
  absl::flat_hash_map<std::pair<size_t, SymbolId>, uint32_t> places;
  Json returns = Json::Array();
  Json calls = Json::Array();
  Json callees = Json::Array();
  uint32_t depth = 0;
  for (const PathId path : std::span(order).subspan(1)) {
    const auto [caller, symbol] = paths.nodes()[path];
    returns.Push(depth - depths[caller]);
    depth = depths[path] = depths[caller] + 1;
    const size_t from =
        caller == CallPaths::kEmpty ? paths.symbols().size() : paths.nodes()[caller].symbol;
    const auto [entry, added] = places.try_emplace({from, symbol}, callee_counts[from] + 1);
    calls.Push(added ? 0 : entry->second);
    if (!added) continue;
    ++callee_counts[from];
    callees.Push(symbol);
  }
  data.Set("returns", returns).Set("calls", calls).Set("callees", callees);
}

void PackWeights(const View& view, CallPaths& paths, Json& data) {
  const Cells cells = SumByThreadAndStack(view);
  std::vector<PathId> of_cell(cells.size());
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    if (cells.WeightOf(cell) != 0) of_cell[cell] = paths.PathOf(cells.examples.stacks[cell]);
  }
  const PathOrder ranks(paths);
  std::vector<PathId> order(paths.nodes().size());
  for (PathId path = 0; path < order.size(); ++path) order[ranks.RankOf(path)] = path;
  PackCalls(paths, order, data);

  std::map<std::pair<uint32_t, ThreadId>, uint64_t> weights;
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    if (cells.WeightOf(cell) != 0)
      weights[{ranks.RankOf(of_cell[cell]), cells.examples.threads[cell]}] += cells.WeightOf(cell);
  }
  const Profile& profile = view.profile();
  absl::flat_hash_map<ThreadId, size_t> listed;
  Json threads = Json::Array();
  std::array<Json, 4> columns = {Json::Array(), Json::Array(), Json::Array(), Json::Array()};
  uint32_t last_rank = 0;
  for (const auto& [key, weight] : weights) {
    const auto [rank, id] = key;
    const auto [entry, added] = listed.try_emplace(id, listed.size());
    const Thread& thread = profile.threads[id];
    const Process& process = profile.processes[thread.process];
    if (added)
      threads.Push(Json::Object({{"name", thread.name},
                                 {"tid", thread.tid},
                                 {"process", process.name},
                                 {"pid", process.pid}}));
    columns[0].Push(rank - std::exchange(last_rank, rank));
    columns[1].Push(entry->second);
    columns[2].Push(weight);
    columns[3].Push(ranks.DepthOf(order[rank]) -
                    ranks.DepthOf(BlamedPart(view.kind(), paths, order[rank])));
  }
  data.Set("threads", threads).Set("stacks", ListOf(columns));
}

}  // namespace

std::string SharedPage(const View& view, const std::string& file) {
  const Profile& profile = view.profile();
  const Nanoseconds end = std::min(view.filter().to(), profile.Duration());
  Json data = Json::Object({{"file", std::filesystem::path(file).filename().string()},
                            {"command", facts::Text(profile, facts::kCommand)},
                            {"started", facts::StartedText(profile)},
                            {"duration", end - std::min(end, view.filter().from())},
                            {"warnings", ListOf(profile.warnings)},
                            {"event", view.kind().name},
                            {"weight", view.weight().name()},
                            {"unit", view.weight().unit()},
                            {"divisor", view.weight().divisor()}});
  CallPaths paths(profile);
  PackWeights(view, paths, data);
  data.Set("names", ListOf(paths.symbols(), [](const Symbol& symbol) { return symbol.name; }))
      .Set("modules", ListOf(paths.symbols(), [](const Symbol& symbol) { return symbol.module; }))
      .Set("roles",
           ListOf(paths.symbols(), [](const Symbol& symbol) { return NameOf(symbol.role); }));
  std::string packed;
  WriteGzipped([&](const Sink& sink) { sink(data.Dump()); },
               [&](std::string_view bytes) { packed += bytes; });
  // In base 64, no name can become markup.
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Cairn</title>
<style>{}</style>
<body>
<noscript>This profile needs JavaScript.</noscript>
<script type="application/octet-stream" id="profile">{}</script>
<script>{}</script>
)",
                     FindPageFile("main.css")->content, absl::Base64Escape(packed),
                     FindPageFile("shared.js")->content);
}

}  // namespace cairn
