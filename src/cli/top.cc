#include <fmt/core.h>

#include "analysis/stacks/hot_functions.h"
#include "base/text.h"
#include "cli/reading_command.h"

namespace cairn {
namespace {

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
        TopFunctions(view.kind(), weighted.paths, weighted.entries);
    const size_t limit = limit_ != 0 ? limit_ : (json_ ? all.size() : kDefaultLimit);
    const auto listed = std::span(all).first(std::min(limit, all.size()));
    if (json_) {
      out.Print(ToJson(view, weighted, listed));
      return;
    }
    out.Line(Describe(view, weighted.total));
    if (view.weight().can_be_negative()) return PrintAmounts(view, weighted, all, limit, out);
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

  // Gains and losses cancel, so shares of their sum would mean nothing. A loss ranks as a gain of
  // its size does.
  static void PrintAmounts(const View& view, const WeightedPaths& weighted,
                           std::vector<FunctionWeight> functions, size_t limit, Output& out) {
    const size_t hidden = functions.size() - std::min(limit, functions.size());
    const auto size_of = [](uint64_t weight) { return std::abs(static_cast<int64_t>(weight)); };
    std::ranges::stable_sort(functions, std::greater(), [&](const FunctionWeight& row) {
      return std::pair(size_of(row.self), size_of(row.total));
    });
    functions.resize(functions.size() - hidden);
    const Weight& weight = view.weight();
    std::vector<std::vector<std::string>> lines = {{fmt::format("Self ({})", weight.text_unit()),
                                                    fmt::format("Total ({})", weight.text_unit()),
                                                    fmt::format("{:<20}  Function", "Module")}};
    for (const auto& [function, self, total] : functions) {
      const Symbol& symbol = weighted.paths.symbols()[function];
      lines.push_back({weight.Text(self), weight.Text(total),
                       fmt::format("{:<20.20}  {}", symbol.module, symbol.name)});
    }
    out.Columns(lines);
    if (hidden > 0) out.Line(fmt::format("{} more; --limit lists them", WithCommas(hidden)));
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
