#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/stacks/function_calls.h"
#include "base/text.h"
#include "cli/reading_command.h"
#include "cli/tree_text.h"

namespace cairn {
namespace {

Json Named(const Symbol& symbol) {
  return Json::Object({{"function", symbol.name}, {"module", symbol.module}});
}

Json Direct(GroupTree& tree) {
  Json list = Json::Array();
  for (const GroupTree::GroupId id : tree.ChildrenOf(GroupTree::kRoot)) {
    const Symbol symbol = tree.FrameOf(id);
    list.Push(Named(symbol)
                  .Set("kind", NameOf(symbol.role))
                  .Set("total", tree.view().weight().Shown(tree.WeightOf(id))));
  }
  return list;
}

Json AllNodes(GroupTree& tree) {
  Json list = Json::Array();
  ForEachNodeAsJson(tree, [&](const Json& node) { list.Push(node); });
  return list;
}

// The weights of the function in the middle.
struct Middle {
  std::vector<SymbolId> functions;
  uint64_t selected = 0;  // Of all stacks, with the function or without.
  uint64_t total = 0;
  uint64_t self = 0;
  uint64_t recursive = 0;

  Middle(const Cells& cells, CallPaths& paths, const std::string& pattern) {
    std::vector<PathId> of_cell(cells.size());
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      of_cell[cell] = paths.PathOf(cells.examples.stacks[cell]);
    }
    const FunctionCalls calls(paths, pattern);
    functions = calls.functions();
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      const PathId inner = calls.InnermostIn(of_cell[cell]);
      const uint64_t weight = cells.WeightOf(cell);
      selected += weight;
      if (inner == CallPaths::kEmpty) continue;
      total += weight;
      self += inner == of_cell[cell] ? weight : 0;
      recursive += inner != calls.OutermostIn(of_cell[cell]) ? weight : 0;
    }
  }
};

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
    CallPaths paths(profile);
    Cells cells = SumByStack(view);
    const Middle butterfly(cells, paths, function_);
    Grouping grouping{.by = {"stack"}, .inverted = true, .base = function_, .as_call_tree = true};
    GroupTree callers(view, paths, grouping, cells);
    grouping.inverted = false;
    GroupTree callees(view, paths, grouping, std::move(cells));
    const std::vector<Symbol>& symbols = paths.symbols();
    if (butterfly.total == 0) Warn(fmt::format("no selected stack holds '{}'", function_));
    if (json_) {
      Json functions = Json::Array();
      for (const SymbolId id : butterfly.functions) functions.Push(Named(symbols[id]));
      out.Print(Json::Document({{"event", view.kind().name},
                                {"unit", weight.unit()},
                                {"selected", weight.Shown(butterfly.selected)},
                                {"function", function_},
                                {"matches", functions},
                                {"total", weight.Shown(butterfly.total)},
                                {"self", weight.Shown(butterfly.self)},
                                {"recursive", weight.Shown(butterfly.recursive)},
                                {"callers", Direct(callers)},
                                {"callees", Direct(callees)},
                                {"caller_nodes", AllNodes(callers)},
                                {"callee_nodes", AllNodes(callees)}}));
      return;
    }
    out.Line(Describe(view, butterfly.selected));
    if (butterfly.total == 0) return;
    PrintTree(callers, butterfly.selected, lines_, out, "Callers, nearest first");
    out.Line();
    std::vector<std::string_view> names;
    for (const SymbolId id : butterfly.functions) names.emplace_back(symbols[id].name);
    out.Heading(fmt::format("{:6.2f}% {:6.2f}%  {}", Percent(butterfly.total, butterfly.selected),
                            Percent(butterfly.self, butterfly.selected), fmt::join(names, ", ")));
    out.Line(fmt::format("{:17}{}, {} of them its own", "", weight.Labelled(butterfly.total),
                         weight.Text(butterfly.self)));
    if (butterfly.recursive > 0) {
      out.Line(fmt::format("{:17}{} are recursive, and count once", "",
                           weight.Text(butterfly.recursive)));
    }
    if (butterfly.self == butterfly.total) return;
    out.Line();
    PrintTree(callees, butterfly.selected, lines_, out, "Callees");
  }

  std::string function_;
  uint64_t lines_ = 0;
};

const Registered<ButterflyCommand> kButterflyEntry("butterfly", "A function's callers and callees");

}  // namespace
}  // namespace cairn
