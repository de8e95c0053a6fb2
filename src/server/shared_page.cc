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
void PackCalls(const CallPaths& paths, size_t symbols, const std::vector<PathId>& order,
               Json& data) {
  std::vector<uint32_t> depths(paths.nodes().size());
  std::vector<uint32_t> callee_counts(symbols + 1);
  absl::flat_hash_map<std::pair<size_t, SymbolId>, uint32_t> places;
  Json returns = Json::Array();
  Json calls = Json::Array();
  Json callees = Json::Array();
  uint32_t depth = 0;
  for (const PathId path : std::span(order).subspan(1)) {
    const auto [caller, symbol] = paths.nodes()[path];
    returns.Push(depth - depths[caller]);
    depth = depths[path] = depths[caller] + 1;
    const size_t from = caller == CallPaths::kEmpty ? symbols : paths.nodes()[caller].symbol;
    const auto [entry, added] = places.try_emplace({from, symbol}, callee_counts[from] + 1);
    calls.Push(added ? 0 : entry->second);
    if (!added) continue;
    ++callee_counts[from];
    callees.Push(symbol);
  }
  data.Set("returns", returns).Set("calls", calls).Set("callees", callees);
}

// Deep recursion, as in a compiler's garbage collector, can give a minute's profile tens of
// millions of distinct calls. Only then do the deepest stacks lose their middles.
constexpr size_t kMostCalls = 1'500'000;
constexpr size_t kOuterCalls = 150;
constexpr size_t kInnerCalls = 50;

struct PackedStack {
  PathId path = 0;  // At last, its rank.
  ThreadId thread = 0;
  size_t blame = 0;
  std::vector<SymbolId>
      hidden;  // Those of its middle, once each, since they still have its weight.

  auto operator<=>(const PackedStack&) const = default;
};

PackedStack Pack(const View& view, CallPaths& paths, PathId path, bool may_cut, CallPaths& packed) {
  PackedStack stack;
  for (PathId up = path, blamed = BlamedPart(view.kind(), paths, path); up != blamed;
       up = paths.nodes()[up].caller)
    ++stack.blame;
  std::vector<SymbolId> calls = paths.SymbolsOf(path);
  const size_t inner = kInnerCalls + stack.blame;
  if (may_cut && calls.size() > kOuterCalls + inner + 1) {
    const auto first = calls.begin() + kOuterCalls;
    const auto end = calls.end() - static_cast<ptrdiff_t>(inner);
    const absl::flat_hash_set<SymbolId> middle(first, end);
    *first = paths.AddSymbol("[deep calls left out]", "", Role::kMarker);
    calls.erase(first + 1, end);
    std::ranges::copy_if(middle, std::back_inserter(stack.hidden),
                         [&](SymbolId symbol) { return std::ranges::count(calls, symbol) == 0; });
    std::ranges::sort(stack.hidden);
  }
  for (const SymbolId symbol : calls) stack.path = packed.Extend(stack.path, symbol);
  return stack;
}

// Returns whether any calls may be left out.
bool PackWeights(const View& view, CallPaths& paths, Json& data) {
  const Cells cells = SumByThreadAndStack(view);
  std::map<std::pair<PathId, ThreadId>, uint64_t> by_path;
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    if (cells.WeightOf(cell) != 0)
      by_path[{paths.PathOf(cells.examples.stacks[cell]), cells.examples.threads[cell]}] +=
          cells.WeightOf(cell);
  }
  const bool may_cut = paths.nodes().size() > kMostCalls;
  const Profile no_profile;
  CallPaths packed(no_profile);
  std::vector<std::pair<PackedStack, uint64_t>> stacks;
  for (const auto& [key, weight] : by_path) {
    stacks.emplace_back(Pack(view, paths, key.first, may_cut, packed), weight);
    stacks.back().first.thread = key.second;
  }
  const PathOrder ranks(packed);
  std::vector<PathId> order(packed.nodes().size());
  for (PathId path = 0; path < order.size(); ++path) order[ranks.RankOf(path)] = path;
  PackCalls(packed, paths.symbols().size(), order, data);
  for (auto& [stack, weight] : stacks) stack.path = ranks.RankOf(stack.path);
  std::ranges::sort(stacks);

  const Profile& profile = view.profile();
  absl::flat_hash_map<ThreadId, size_t> listed;
  Json threads = Json::Array();
  std::array<Json, 5> columns = {Json::Array(), Json::Array(), Json::Array(), Json::Array(),
                                 Json::Array()};
  uint32_t last_rank = 0;
  for (const auto& [stack, weight] : stacks) {
    const auto& [rank, id, blame, hidden] = stack;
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
    columns[3].Push(blame);
    columns[4].Push(ListOf(hidden));
  }
  data.Set("threads", threads).Set("stacks", ListOf(columns));
  return may_cut;
}

}  // namespace

std::string SharedPage(const View& view, const std::string& file, const std::string& selection) {
  const Profile& profile = view.profile();
  const Nanoseconds end = std::min(view.filter().to(), profile.Duration());
  Json data = Json::Object({{"file", std::filesystem::path(file).filename().string()},
                            {"command", facts::Text(profile, facts::kCommand)},
                            {"started", facts::StartedText(profile)},
                            {"duration", end - std::min(end, view.filter().from())},

                            {"event", view.kind().name},
                            {"weight", view.weight().name()},
                            {"unit", view.weight().unit()},
                            {"divisor", view.weight().divisor()}});
  CallPaths paths(profile);
  std::vector<std::string> warnings = profile.warnings;
  if (!selection.empty())
    warnings.push_back("this is not the whole recording, but what these flags made of it: " +
                       selection);
  if (PackWeights(view, paths, data)) {
    warnings.push_back(
        fmt::format("to keep this file small, any stack of over {} calls lacks its middle; each "
                    "function still has all of its weight",
                    kOuterCalls + kInnerCalls));
  }
  data.Set("warnings", ListOf(warnings))
      .Set("names", ListOf(paths.symbols(), [](const Symbol& symbol) { return symbol.name; }))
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
