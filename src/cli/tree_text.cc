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

// Lays out the nodes that weigh at least `threshold`, and gives up past `budget` rows.
class Layout {
 public:
  Layout(GroupTree& tree, uint64_t threshold, size_t budget)
      : tree_(tree), threshold_(threshold), budget_(budget) {
    PushChildren(GroupTree::kRoot, "");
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
  uint64_t shown_self() const { return shown_self_; }

 private:
  struct Pending {
    NodeId node;  // kRoot stands for the light siblings, which weigh `rest`.
    std::string first_prefix;
    std::string prefix;
    uint64_t rest = 0;
  };

  GroupTree::Groups Visible(NodeId node) const {
    const GroupTree::Groups children = tree_.ChildrenOf(node);
    return {children.begin(), std::ranges::partition_point(children, [&](NodeId child) {
              return tree_.WeightOf(child) >= threshold_;
            })};
  }

  void PushChildren(NodeId node, const std::string& prefix) {
    const GroupTree::Groups visible = Visible(node);
    const GroupTree::Groups light(visible.end(), tree_.ChildrenOf(node).end());
    uint64_t rest = 0;
    for (const NodeId child : light) rest += tree_.WeightOf(child);
    // Processes stand out by themselves; other roots would read as one chain of calls.
    const bool branches = node != GroupTree::kRoot ||
                          (visible.size() > 1 && tree_.FrameOf(visible[0]).role != Role::kProcess);
    bool last = true;
    if (rest >= threshold_ && !visible.empty()) {
      const std::string text = fmt::format("… {} more", WithCommas(light.size()));
      pending_.push_back({GroupTree::kRoot, prefix + (branches ? "└ " : "") + text, "", rest});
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

  // A chain is a run of nodes with one visible child each. Direct recursion takes one row.
  void AddChain(const Pending& start) {
    struct Link {
      NodeId node;
      uint64_t self = 0;
      size_t count = 0;
    };
    std::vector<Link> chain;
    NodeId node = start.node;
    for (;; node = Visible(node)[0]) {
      if (chain.empty() || tree_.SymbolOf(chain.back().node) != tree_.SymbolOf(node)) {
        chain.push_back({node});
      }
      chain.back().self += tree_.SelfOf(node);
      ++chain.back().count;
      if (Visible(node).size() != 1) break;
    }
    const size_t kept_at_each_end = std::max<size_t>(budget_ / 5, 1);
    for (size_t i = 0; i < chain.size(); ++i) {
      const uint64_t total = tree_.WeightOf(chain[i].node);
      const std::string& prefix = i == 0 ? start.first_prefix : start.prefix;
      if (i == kept_at_each_end && chain.size() - i > kept_at_each_end + 1) {
        const size_t skipped = chain.size() - 2 * kept_at_each_end;
        rows_.push_back({total, 0, fmt::format("{}… {}", prefix, Counted(skipped, "call"))});
        i += skipped - 1;
        continue;
      }
      const std::string repeats = chain[i].count > 1 ? fmt::format(" ×{}", chain[i].count) : "";
      rows_.push_back(
          {total, chain[i].self, prefix + tree_.FrameOf(chain[i].node).Decorated() + repeats});
      shown_nodes_ += chain[i].count;
      shown_self_ += chain[i].self;
    }
    PushChildren(node, start.prefix);
  }

  GroupTree& tree_;
  uint64_t threshold_;
  size_t budget_;
  std::vector<Pending> pending_;
  std::vector<Row> rows_;
  size_t shown_nodes_ = 0;
  uint64_t shown_self_ = 0;
};

}  // namespace

void PrintTree(GroupTree& tree, uint64_t total, size_t budget, Output& out,
               std::string_view heading) {
  const uint64_t weight = tree.WeightOf(GroupTree::kRoot);
  uint64_t low = 1;
  for (uint64_t high = weight + 1; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (Layout(tree, middle, budget).fits()) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  // If all weigh the same, none may fit; the first of them are better than nothing.
  const bool none_fit = Layout(tree, low, budget).rows().empty() && low > 1;
  const Layout layout(tree, none_fit ? low - 1 : low, budget);
  out.Heading(fmt::format("{:>7} {:>7}  {}", "Total", "Self", heading));
  for (const Row& row : layout.rows() | std::views::take(std::min(budget, layout.rows().size()))) {
    const std::string self = row.self > 0 ? fmt::format("{:.2f}%", Percent(row.self, total)) : "";
    out.Line(fmt::format("{:6.2f}% {:>7}  {}", Percent(row.total, total), self, row.text));
  }
  if (const size_t hidden = tree.CountGroups() - layout.shown_nodes(); hidden > 0) {
    // The callers of a function have no weight of their own.
    const bool has_self = !tree.grouping().inverted || tree.grouping().base.empty();
    const uint64_t self = has_self ? weight : 0;
    const std::string share = fmt::format(", with {:.2f}% of the self weight",
                                          Percent(self - layout.shown_self(), total));
    out.Prose(fmt::format("Left out: {}{}. Raise --lines, or --focus.", Counted(hidden, "call"),
                          self > layout.shown_self() ? share : ""));
  }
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
