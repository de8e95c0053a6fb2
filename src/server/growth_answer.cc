#include <ranges>

#include "analysis/heap/heap_report.h"
#include "analysis/heap/heap_sizes.h"
#include "analysis/latency/path_words.h"
#include "server/answers.h"

namespace cairn::answers {

Json Growth(Workspace& workspace, const Query& query) {
  constexpr size_t kMaxListed = 200;
  constexpr size_t kListedCallers = 8;
  using enum HeapMeasure;
  const auto [shape, selection] = workspace.Select(query);
  const Profile& profile = shape->profile();
  const HeapReport report(profile, selection, {});
  if (report.stacks.empty()) return Empty(workspace.ExplainEmpty(query));
  const auto site_of = [&](uint32_t index) {
    const HeapReport::Site& site = report.sites[index];
    const HeapReport::Stack& largest = *std::ranges::max_element(
        site.stacks, {},
        [](const HeapReport::Stack& one) { return one.totals[kOutstanding].bytes; });
    const PathId callers = report.paths.nodes()[largest.blamed].caller;
    return Json::Object(
        {{"frame", shape->Describe(report.paths.symbols()[site.symbol])},
         {"heap", profile.strings[site.heap]},
         {"place", site.place},
         {"rate", site.growth},
         {"bytes", site.totals[kOutstanding].bytes},
         {"count", site.totals[kOutstanding].count},
         {"callers",
          callers == CallPaths::kEmpty ? "" : ChainOf(report.paths, callers, kListedCallers)}});
  };
  const std::vector<uint32_t> growing = report.Growing();
  Json answer = Json::Object({{"outstanding", report.totals[kOutstanding].bytes},
                              {"peak", report.totals[kPeak].bytes},
                              {"peakTime", report.peak_time},
                              {"count", growing.size()},
                              {"sites", ListOf(growing | std::views::take(kMaxListed), site_of)}});
  if (const std::optional<ResidentSizes> resident = ResidentSizesOf(profile, selection))
    answer.Set("resident", Json::Object({{"peak", resident->peak}, {"last", resident->last}}));
  if (const std::optional<BusyGrowth> busy = FindBusyGrowth(report, selection, {})) {
    answer.Set(
        "busy",
        Json::Object({{"from", busy->times.from}, {"to", busy->times.to}, {"sites", busy->sites}}));
  }
  return answer;
}

}  // namespace cairn::answers
