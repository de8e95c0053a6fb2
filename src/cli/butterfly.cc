#include "analysis/butterfly.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/reading_command.h"
#include "cli/tree_text.h"

namespace cairn {
namespace {

Json Named(const Symbol& symbol) {
  return Json::Object({{"function", symbol.name}, {"module", symbol.module}});
}

Json Direct(const CallTree& tree, const std::vector<Symbol>& symbols, const Weight& weight) {
  Json list = Json::Array();
  for (const CallTree::NodeId id : tree.ChildrenOf(CallTree::kRoot)) {
    const Symbol& symbol = symbols[tree.nodes()[id].symbol];
    list.Push(Named(symbol)
                  .Set("kind", NameOf(symbol.role))
                  .Set("total", weight.Shown(tree.nodes()[id].total)));
  }
  return list;
}

class ButterflyCommand : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Text({"--function", "F", "Its exact name, or /regex/"}, function_);
    arguments.Number({"--lines", "N", "Print at most this many rows on each side"}, 1, UINT32_MAX,
                     lines_);
  }

  void Present(const Profile& profile, Output& out) override {
    RequireFunction(profile, function_);
    const View view = Select(profile);
    const Weight& weight = view.weight();
    const WeightedPaths weighted(view);
    const std::vector<Symbol>& symbols = weighted.paths.symbols();
    const Butterfly butterfly(weighted, function_);
    if (butterfly.total == 0) Warn(fmt::format("no selected stack holds '{}'", function_));
    if (json_) {
      Json functions = Json::Array();
      for (const SymbolId id : butterfly.functions) functions.Push(Named(symbols[id]));
      out.Print(Json::Document({{"event", view.table().kind.name},
                                {"unit", weight.unit()},
                                {"selected", weight.Shown(weighted.total)},
                                {"function", function_},
                                {"matches", functions},
                                {"total", weight.Shown(butterfly.total)},
                                {"self", weight.Shown(butterfly.self)},
                                {"recursive", weight.Shown(butterfly.recursive)},
                                {"callers", Direct(butterfly.callers, symbols, weight)},
                                {"callees", Direct(butterfly.callees, symbols, weight)},
                                {"caller_nodes", TreeToJson(butterfly.callers, symbols, weight)},
                                {"callee_nodes", TreeToJson(butterfly.callees, symbols, weight)}}));
      return;
    }
    out.Line(Describe(view, weighted.total));
    if (butterfly.total == 0) return;
    PrintTree(butterfly.callers, symbols, weighted.total, lines_, out, "Callers, nearest first");
    out.Line();
    std::vector<std::string_view> names;
    for (const SymbolId id : butterfly.functions) names.emplace_back(symbols[id].name);
    out.Heading(fmt::format("{:6.2f}% {:6.2f}%  {}", Percent(butterfly.total, weighted.total),
                            Percent(butterfly.self, weighted.total), fmt::join(names, ", ")));
    out.Line(fmt::format("{:17}{} {}, {} of them its own", "",
                         WithCommas(weight.Shown(butterfly.total)), weight.unit(),
                         WithCommas(weight.Shown(butterfly.self))));
    if (butterfly.recursive > 0) {
      out.Line(fmt::format("{:17}{} are recursive, and count once", "",
                           WithCommas(weight.Shown(butterfly.recursive))));
    }
    if (butterfly.self == butterfly.total) return;
    out.Line();
    PrintTree(butterfly.callees, symbols, weighted.total, lines_, out, "Callees");
  }

  std::string function_;
  uint64_t lines_ = 30;
};

const Registered<ButterflyCommand> kButterflyEntry("butterfly", "A function's callers and callees");

}  // namespace
}  // namespace cairn
