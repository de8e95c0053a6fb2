#include <fmt/format.h>

#include <ranges>

#include "analysis/query/function_pattern.h"
#include "base/text.h"
#include "server/answers.h"
#include "server/outline.h"

namespace cairn::answers {
namespace {

constexpr uint64_t kMaxUnfolded = 1000;

// The group whose keys have these texts, if it has selected events.
std::optional<GroupId> FindGroup(GroupTree& tree, const std::vector<std::string>& texts) {
  GroupId group = GroupTree::kRoot;
  for (const std::string& text : texts) {
    const GroupTree::Groups children = tree.ChildrenOf(group);
    const auto found =
        std::ranges::find(children, text, [&](GroupId id) { return tree.LabelOf(id); });
    if (found == children.end()) return std::nullopt;
    group = *found;
  }
  return tree.empty() ? std::nullopt : std::optional(group);
}

Json ValuesOf(GroupTree& tree, GroupId group, GroupId root) {
  return ListOf(std::views::iota(size_t{0}, tree.grouping().columns.size()), [&](size_t column) {
    return std::visit([](auto value) { return Json(value); }, tree.ValueOf(group, column, root));
  });
}

Json RowOf(const Shape& shape, GroupTree& tree, const Outline::Row& row, GroupId root) {
  const Symbol* symbol = tree.SymbolOf(row.group);
  Json json = symbol != nullptr ? shape.Describe(*symbol)
                                : Json::Object({{"name", tree.LabelOf(row.group)}});
  return json.Set("id", tree.NameHashOf(row.group))
      .Set("key", tree.keys()[tree.LevelOf(row.group)].name)
      .Set("depth", row.depth)
      .Set("parent", row.parent)
      .Set("open", row.open)
      .Set("opens", row.open || tree.HasChildren(row.group))
      .Set("values", ValuesOf(tree, row.group, root));
}

Folds FoldsOf(const Query& query) {
  const auto set_of = [&](std::string_view name) {
    const std::vector<uint64_t> hashes = query.Numbers(name);
    return absl::flat_hash_set<uint64_t>(hashes.begin(), hashes.end());
  };
  return {set_of("open"), set_of("deep"), set_of("closed")};
}

std::string ExplainEmptyTable(Workspace& workspace, const Query& query, const Shape& shape,
                              const View& view) {
  const std::string base = query.Text("base");
  if (view.empty() || (base.empty() && query.Texts("within").empty()) || TotalWeight(view) == 0)
    return workspace.ExplainEmpty(query);
  if (base.empty()) return "this group has no selected events";
  if (!HasFunction(shape.profile(), base)) return ExplainMissingFunction(shape.profile(), base);
  return fmt::format("no selected stack that has the weight '{}' holds '{}'", view.weight().name(),
                     base);
}

}  // namespace

Json Table(Workspace& workspace, const Query& query) {
  const Workspace::Shaped shaped = workspace.Select(query);
  Shape& shape = *shaped.shape;
  const auto lock = shape.Lock();
  const std::shared_ptr<GroupTree> table = shape.TableOf(query, shaped.selection);
  GroupTree& tree = *table;
  const std::optional<GroupId> root = FindGroup(tree, query.Texts("within"));
  if (!root) return Empty(ExplainEmptyTable(workspace, query, shape, tree.view()));

  Folds folds = FoldsOf(query);
  const std::vector<uint64_t> unfolded =
      TopPath(tree, *root, query.Number("unfold", kMaxUnfolded).value_or(0));
  folds.open.insert(unfolded.begin(), unfolded.end());
  const Outline outline(tree, *root, folds);
  const auto row_at = [&](size_t index) { return RowOf(shape, tree, outline.rows[index], *root); };
  const auto hash_of = [&](const Outline::Row& row) { return tree.NameHashOf(row.group); };
  std::vector<size_t> lineage;
  if (const auto last = query.Number("lineage"); last && *last < outline.rows.size()) {
    for (auto at = static_cast<int32_t>(*last); at >= 0; at = outline.rows[at].parent) {
      lineage.push_back(at);
    }
    std::ranges::reverse(lineage);
  }
  return Json::Object({{"count", outline.rows.size()},
                       {"cut", outline.cut},
                       {"units", ListOf(std::views::iota(size_t{0}, tree.grouping().columns.size()),
                                        [&](size_t column) { return tree.UnitOf(column); })},
                       {"totals", ValuesOf(tree, *root, *root)},
                       {"unfolded", ListOf(unfolded)},
                       {"found", Find(query, outline.rows, hash_of)},
                       {"lineage", ListOf(lineage, row_at)},
                       {"rows", ListOf(WindowOf(query, outline.rows.size()), row_at)}});
}

Json Functions(Workspace& workspace, const Query& query) {
  const Workspace::Shaped shaped = workspace.Select(query);
  Shape& shape = *shaped.shape;
  const auto lock = shape.Lock();
  const std::shared_ptr<Shape::Functions> all = shape.FunctionsOf(query, shaped.selection);
  if (all->list.empty()) return Empty(workspace.ExplainEmpty(query));
  const auto symbol_of = [&](const FunctionWeight& row) -> const Symbol& {
    return shape.paths().symbols()[row.function];
  };
  std::vector<FunctionWeight> rows = all->list;
  if (const std::string search = query.Text("search"); !search.empty()) {
    const NamePattern pattern(search);
    std::erase_if(rows, [&](const FunctionWeight& row) {
      return !pattern.Matches(symbol_of(row).name) && !pattern.Matches(symbol_of(row).module);
    });
    if (rows.empty()) return Empty("no function in the selection matches the search");
  }
  const std::string sort = query.Text("sort");
  if (sort.starts_with("total"))
    std::ranges::stable_sort(rows, std::greater(), [](const FunctionWeight& row) {
      return static_cast<int64_t>(row.total);
    });
  if (sort == "name") {
    std::ranges::stable_sort(rows, [&](const FunctionWeight& a, const FunctionWeight& b) {
      return symbol_of(a).name < symbol_of(b).name;
    });
  }
  if (query.Flag("reverse")) std::ranges::reverse(rows);
  rows.resize(std::min(rows.size(), Outline::kMaxRows));

  const Weight weight(ChooseEvents(shape.profile(), shaped.selection.event).kind,
                      shaped.selection.weight);
  // Gains and losses cancel, so shares of their sum would mean nothing.
  const bool has_shares = !weight.can_be_negative();
  const auto values_of = [&](uint64_t self, uint64_t total) {
    if (!has_shares) return ListOf(std::array{weight.Shown(self), weight.Shown(total)});
    return ListOf(std::array<Json, 4>{weight.Shown(self), Percent(self, all->total),
                                      weight.Shown(total), Percent(total, all->total)});
  };
  const auto hash_of = [&](const FunctionWeight& row) {
    return IdOfName(symbol_of(row).name, symbol_of(row).module);
  };
  const auto row_at = [&](size_t index) -> Json {
    // The row is for all calls of the function, whether inlined or not.
    Symbol symbol = symbol_of(rows[index]);
    if (symbol.role == Role::kInlined) symbol.role = Role::kNative;
    return AsFunctionRow(shape.Describe(symbol), hash_of(rows[index]),
                         values_of(rows[index].self, rows[index].total));
  };
  const std::array<std::string_view, 4> units = {weight.unit(), "percent", weight.unit(),
                                                 "percent"};
  return Json::Object(
      {{"count", rows.size()},
       {"cut", rows.size() == Outline::kMaxRows},
       {"units", has_shares ? ListOf(units) : ListOf(std::array{weight.unit(), weight.unit()})},
       {"totals", values_of(all->total, all->total)},
       {"unfolded", Json::Array()},
       {"found", Find(query, rows, hash_of)},
       {"lineage", Json::Array()},
       {"rows", ListOf(WindowOf(query, rows.size()), row_at)}});
}

}  // namespace cairn::answers
