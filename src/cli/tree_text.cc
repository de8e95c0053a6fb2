#include "cli/tree_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace cairn {
namespace {

using NodeId = GroupTree::GroupId;

struct Row {
  uint64_t total = 0;
  uint64_t self = 0;
  std::string text;
};

// Only growth can be negative.
uint64_t SizeOf(uint64_t weight) { return std::abs(static_cast<int64_t>(weight)); }

std::string ShareText(const Weight& weight, uint64_t part, uint64_t total) {
  return weight.can_be_negative() ? weight.Text(part)
                                  : fmt::format("{:.2f}%", Percent(part, total));
}

// Lays out the nodes that weigh at least a threshold, and gives up past `budget` rows.
class Layout {
 public:
  struct Choice {
    uint64_t threshold = 1;
    bool folds = false;  // Frames that only pass their weight on share a row.
  };

  Layout(GroupTree& tree, uint64_t total, Choice choice, size_t budget)
      : tree_(tree), total_(total), choice_(choice), budget_(budget) {
    const Callees roots = CalleesOf(GroupTree::kRoot);
    PushCallees(roots, "", /*are_roots=*/true);
    while (!pending_.empty() && fits()) {
      const Pending next = std::move(pending_.back());
      pending_.pop_back();
      if (next.node == GroupTree::kRoot) {
        rows_.push_back({next.rest, 0, next.first_prefix});
      } else {
        AddChain(next);
      }
    }
  }

  bool fits() const { return rows_.size() <= budget_; }
  const std::vector<Row>& rows() const { return rows_; }
  size_t shown_nodes() const { return shown_nodes_; }

 private:
  struct Pending {
    NodeId node;  // kRoot stands for the light siblings, which weigh `rest`.
    std::string first_prefix;
    std::string prefix;
    uint64_t rest = 0;
  };
  struct Light {
    uint64_t weight = 0;
    size_t count = 0;
  };
  struct Callees {
    std::vector<NodeId> visible;
    Light light;
  };
  // The frames of one row.
  struct Run {
    std::vector<std::pair<NodeId, size_t>> frames;  // With how often each calls itself.
    uint64_t self = 0;
    Light light;
  };

  Callees CalleesOf(NodeId node) const {
    Callees callees;
    for (const NodeId child : tree_.ChildrenOf(node)) {
      if (SizeOf(tree_.WeightOf(child)) >= choice_.threshold) {
        callees.visible.push_back(child);
      } else {
        callees.light = {callees.light.weight + tree_.WeightOf(child), callees.light.count + 1};
      }
    }
    return callees;
  }

  // Any light ones that are left get a row.
  void PushCallees(const Callees& callees, const std::string& prefix, bool are_roots) {
    const auto& [visible, light] = callees;
    // Processes stand out by themselves; other roots would read as one chain of calls.
    const bool branches =
        !are_roots || (visible.size() > 1 && tree_.FrameOf(visible[0]).role != Role::kProcess);
    bool last = true;
    if (light.count > 0 && !visible.empty()) {
      const std::string text = fmt::format("… {} more", WithCommas(light.count));
      pending_.push_back(
          {GroupTree::kRoot, prefix + (branches ? "└ " : "") + text, "", light.weight});
      last = false;
    }
    for (const NodeId child : std::views::reverse(visible)) {
      const std::string_view first = last ? "└ " : "├ ";
      const std::string_view later = last ? "  " : "│ ";
      pending_.push_back({child, branches ? prefix + std::string(first) : "",
                          branches ? prefix + std::string(later) : ""});
      last = false;
    }
  }

  std::string TextOf(const Run& run) const {
    const auto name_of = [&](std::pair<NodeId, size_t> frame) {
      return tree_.FrameOf(frame.first).Decorated() +
             (frame.second > 1 ? fmt::format(" ×{}", frame.second) : "");
    };
    const size_t count = run.frames.size();
    std::string text = name_of(run.frames.front());
    if (count == 3) text += " › " + name_of(run.frames[1]);
    if (count > 3) text += " › … " + Counted(count - 2, "call");
    if (count > 1) text += " › " + name_of(run.frames.back());
    if (run.light.count == 0) return text;
    return fmt::format(
        "{}  ({}{} in {} more)", text, static_cast<int64_t>(run.light.weight) < 0 ? "" : "+",
        ShareText(tree_.view().weight(), run.light.weight, total_), WithCommas(run.light.count));
  }

  // A chain is a run of nodes with one visible child each. Direct recursion takes one row.
  void AddChain(const Pending& start) {
    Run run;
    for (NodeId node = start.node; fits();) {
      if (run.frames.empty() || tree_.SymbolOf(run.frames.back().first) != tree_.SymbolOf(node))
        run.frames.emplace_back(node, 0);
      ++run.frames.back().second;
      ++shown_nodes_;
      run.self += tree_.SelfOf(node);
      Callees callees = CalleesOf(node);
      const bool goes_on = callees.visible.size() == 1;
      if (callees.visible.size() < 2 || SizeOf(callees.light.weight) < choice_.threshold) {
        const Light light = std::exchange(callees.light, {});
        run.light = {run.light.weight + light.weight, run.light.count + light.count};
      }
      const bool recurses = goes_on && tree_.SymbolOf(callees.visible[0]) == tree_.SymbolOf(node);
      const bool passes_on = goes_on && choice_.folds && tree_.SymbolOf(node) != nullptr &&
                             SizeOf(run.self) + SizeOf(run.light.weight) < choice_.threshold;
      if (!recurses && !passes_on) {
        const NodeId first = run.frames.front().first;
        rows_.push_back({tree_.WeightOf(first), run.self,
                         (first == start.node ? start.first_prefix : start.prefix) + TextOf(run)});
        run = {};
      }
      if (!goes_on) return PushCallees(callees, start.prefix, /*are_roots=*/false);
      node = callees.visible[0];
    }
  }

  GroupTree& tree_;
  uint64_t total_;
  Choice choice_;
  size_t budget_;
  std::vector<Pending> pending_;
  std::vector<Row> rows_;
  size_t shown_nodes_ = 0;
};

// Frames are folded only if that makes room for others.
Layout::Choice ChooseLayout(GroupTree& tree, uint64_t total, uint64_t least, size_t budget) {
  if (Layout(tree, total, {least}, budget).fits()) return {least};
  uint64_t low = least;
  for (uint64_t high = INT64_MAX; low < high;) {
    const uint64_t middle = low + std::min((high - low) / 2, low);
    if (Layout(tree, total, {middle, true}, budget).fits()) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  // If all weigh the same, none may fit; the first of them are better than nothing.
  return {Layout(tree, total, {low, true}, budget).rows().empty() && low > 1 ? low - 1 : low, true};
}

}  // namespace

void PrintTree(GroupTree& tree, uint64_t total, size_t lines, Output& out,
               std::string_view heading) {
  constexpr size_t kUsualLines = 60;
  constexpr uint64_t kLeastPart = 200;
  const size_t budget = lines != 0 ? lines : kUsualLines;
  const Weight& weight = tree.view().weight();
  uint64_t heaviest = 0;
  for (const NodeId root : tree.ChildrenOf(GroupTree::kRoot))
    heaviest = std::max(heaviest, SizeOf(tree.WeightOf(root)));
  const uint64_t least =
      lines != 0 ? 0
                 : std::min((SizeOf(tree.WeightOf(GroupTree::kRoot)) + kLeastPart - 1) / kLeastPart,
                            heaviest);
  const Layout layout(tree, total, ChooseLayout(tree, total, std::max<uint64_t>(least, 1), budget),
                      budget);
  const int width = weight.can_be_negative() ? 14 : 7;
  out.Heading(fmt::format("{0:>{3}} {1:>{3}}  {2}", "Total", "Self", heading, width));
  for (const Row& row : layout.rows() | std::views::take(std::min(budget, layout.rows().size()))) {
    out.Line(fmt::format("{0:>{3}} {1:>{3}}  {2}", ShareText(weight, row.total, total),
                         row.self != 0 ? ShareText(weight, row.self, total) : "", row.text, width));
  }
  if (const size_t hidden = tree.CountGroups() - layout.shown_nodes(); hidden > 0)
    out.Prose(
        fmt::format("Left out: {}, whose weight is in the \"more\" of their callers. Raise "
                    "--lines, or --focus.",
                    Counted(hidden, "light call")));
}

void ForEachNodeAsJson(GroupTree& tree, absl::FunctionRef<void(const Json&)> visit) {
  struct Pending {
    NodeId node;
    int64_t parent;
    int64_t depth;
  };
  const Weight& weight = tree.view().weight();
  int64_t index = -1;
  for (std::vector<Pending> pending = {{GroupTree::kRoot, -1, -1}}; !pending.empty(); ++index) {
    const auto [id, parent, depth] = pending.back();
    pending.pop_back();
    for (const NodeId child : std::views::reverse(tree.ChildrenOf(id))) {
      pending.push_back({child, index, depth + 1});
    }
    if (id == GroupTree::kRoot) continue;
    const Symbol symbol = tree.FrameOf(id);
    visit(Json::Object({{"function", symbol.name},
                        {"module", symbol.module},
                        {"kind", NameOf(symbol.role)},
                        {"parent", parent < 0 ? Json() : Json(parent)},
                        {"depth", depth},
                        {"self", weight.Shown(tree.SelfOf(id))},
                        {"total", weight.Shown(tree.WeightOf(id))}}));
  }
}

}  // namespace cairn
