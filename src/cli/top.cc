#include <fmt/core.h>

#include "analysis/stacks/hot_functions.h"
#include "analysis/transform/wall_time.h"
#include "analysis/waiting/wait_site.h"
#include "base/text.h"
#include "cli/reading_command.h"
#include "profile/waits.h"

namespace cairn {
namespace {

bool IsWait(const EventKind& kind, const CallPaths& paths, PathId path) {
  if (kind.name != kWallEvent)
    return kind.name == waits::kEvent || kind.name == waits::kSampledEvent;
  const std::string& last = paths.symbols()[paths.nodes()[path].symbol].name;
  return last == kBlockedFrame || last == kReadyFrame;
}

class Top : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Number({"--limit", "N", "List this many functions; by default 30, or all in JSON"}, 1,
                     UINT32_MAX, limit_);
  }

  bool TakesNegativeWeights() const override { return true; }

  void Present(const Profile& profile, Output& out) override {
    constexpr size_t kDefaultLimit = 30;
    const View view = Select(profile);
    const WeightedPaths weighted(view);
    const std::vector<FunctionWeight> all =
        HotFunctions(weighted.paths, weighted.entries, [&](PathId path) {
          return IsWait(view.kind(), weighted.paths, path) ? UpToAsker(weighted.paths, path) : path;
        });
    const size_t limit = limit_ != 0 ? limit_ : (json_ ? all.size() : kDefaultLimit);
    const auto listed = std::span(all).first(std::min(limit, all.size()));
    if (json_) {
      out.Print(ToJson(view, weighted, listed));
      return;
    }
    out.Line(Describe(view, weighted.total));
    out.Heading(fmt::format("{:>7} {:>7} {:>11}  {:<20}  Function", "Self", "Total",
                            view.weight().text_unit(), "Module"));
    uint64_t rest = weighted.total;
    for (const auto& [function, self, total] : listed) {
      const Symbol& symbol = weighted.paths.symbols()[function];
      out.Line(fmt::format("{:6.2f}% {:6.2f}% {:>11}  {:<20.20}  {}", Percent(self, weighted.total),
                           Percent(total, weighted.total), view.weight().Text(self), symbol.module,
                           symbol.name));
      rest -= self;
    }
    if (listed.size() < all.size()) {
      out.Line(fmt::format("{:6.2f}% in {} more; --limit lists them", Percent(rest, weighted.total),
                           WithCommas(all.size() - listed.size())));
    }
  }

  static Json ToJson(const View& view, const WeightedPaths& weighted,
                     std::span<const FunctionWeight> listed) {
    const Weight& weight = view.weight();
    Json functions = Json::Array();
    for (const auto& [function, self, total] : listed) {
      const Symbol& symbol = weighted.paths.symbols()[function];
      functions.Push(Json::Object({{"function", symbol.name},
                                   {"module", symbol.module},
                                   {"self", weight.Shown(self)},
                                   {"total", weight.Shown(total)}}));
    }
    return Json::Document({{"event", view.kind().name},
                           {"total", weight.Shown(weighted.total)},
                           {"unit", weight.unit()},
                           {"functions", functions}});
  }

  uint64_t limit_ = 0;
};

const Registered<Top> kTopEntry("top", "Functions by self and total weight");

}  // namespace
}  // namespace cairn
