#include "cli/tree_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace cairn {
namespace {

using NodeId = CallTree::NodeId;

struct Row {
  uint64_t total = 0;
  uint64_t self = 0;
  std::string text;
};

// Lays out the nodes that weigh at least `threshold`, and gives up past `budget` rows.
class Layout {
 public:
  Layout(const CallTree& tree, const std::vector<Symbol>& symbols, uint64_t threshold,
         size_t budget)
      : tree_(tree), symbols_(symbols), threshold_(threshold), budget_(budget) {
    PushChildren(CallTree::kRoot, "");
    while (!pending_.empty() && fits()) {
      const Pending next = std::move(pending_.back());
      pending_.pop_back();
      if (next.node == CallTree::kRoot) {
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

  std::span<const NodeId> Visible(NodeId node) const {
    const std::span<const NodeId> children = tree_.ChildrenOf(node);
    return {children.begin(), std::ranges::partition_point(children, [&](NodeId child) {
              return tree_.nodes()[child].total >= threshold_;
            })};
  }

  void PushChildren(NodeId node, const std::string& prefix) {
    const std::span<const NodeId> visible = Visible(node);
    const std::span<const NodeId> light = tree_.ChildrenOf(node).subspan(visible.size());
    uint64_t rest = 0;
    for (const NodeId child : light) rest += tree_.nodes()[child].total;
    // Processes stand out by themselves; other roots would read as one chain of calls.
    const bool branches =
        node != CallTree::kRoot ||
        (visible.size() > 1 && symbols_[tree_.nodes()[visible[0]].symbol].role != Role::kProcess);
    bool last = true;
    if (rest >= threshold_ && !visible.empty()) {
      const std::string text = fmt::format("… {} more", WithCommas(light.size()));
      pending_.push_back({CallTree::kRoot, prefix + (branches ? "└ " : "") + text, "", rest});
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
      const CallTree::Node& here = tree_.nodes()[node];
      if (chain.empty() || tree_.nodes()[chain.back().node].symbol != here.symbol)
        chain.push_back({node});
      chain.back().self += here.self;
      ++chain.back().count;
      if (Visible(node).size() != 1) break;
    }
    const size_t kept_at_each_end = std::max<size_t>(budget_ / 5, 1);
    for (size_t i = 0; i < chain.size(); ++i) {
      const CallTree::Node& here = tree_.nodes()[chain[i].node];
      const std::string& prefix = i == 0 ? start.first_prefix : start.prefix;
      if (i == kept_at_each_end && chain.size() - i > kept_at_each_end + 1) {
        const size_t skipped = chain.size() - 2 * kept_at_each_end;
        rows_.push_back({here.total, 0, fmt::format("{}… {}", prefix, Counted(skipped, "call"))});
        i += skipped - 1;
        continue;
      }
      const std::string repeats = chain[i].count > 1 ? fmt::format(" ×{}", chain[i].count) : "";
      rows_.push_back(
          {here.total, chain[i].self, prefix + symbols_[here.symbol].Decorated() + repeats});
      shown_nodes_ += chain[i].count;
      shown_self_ += chain[i].self;
    }
    PushChildren(node, start.prefix);
  }

  const CallTree& tree_;
  const std::vector<Symbol>& symbols_;
  uint64_t threshold_;
  size_t budget_;
  std::vector<Pending> pending_;
  std::vector<Row> rows_;
  size_t shown_nodes_ = 0;
  uint64_t shown_self_ = 0;
};

}  // namespace

void PrintTree(const CallTree& tree, const std::vector<Symbol>& symbols, uint64_t total,
               size_t budget, Output& out, std::string_view heading) {
  const uint64_t weight = tree.nodes()[CallTree::kRoot].total;
  uint64_t low = 1;
  for (uint64_t high = weight + 1; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (Layout(tree, symbols, middle, budget).fits()) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  // If all weigh the same, none may fit; the first of them are better than nothing.
  const bool none_fit = Layout(tree, symbols, low, budget).rows().empty() && low > 1;
  const Layout layout(tree, symbols, none_fit ? low - 1 : low, budget);
  out.Heading(fmt::format("{:>7} {:>7}  {}", "Total", "Self", heading));
  for (const Row& row : layout.rows() | std::views::take(std::min(budget, layout.rows().size()))) {
    const std::string self = row.self > 0 ? fmt::format("{:.2f}%", Percent(row.self, total)) : "";
    out.Line(fmt::format("{:6.2f}% {:>7}  {}", Percent(row.total, total), self, row.text));
  }
  if (const size_t hidden = tree.nodes().size() - 1 - layout.shown_nodes(); hidden > 0) {
    uint64_t self = 0;
    for (const CallTree::Node& node : tree.nodes() | std::views::drop(1)) self += node.self;
    const std::string share = fmt::format(", with {:.2f}% of the self weight",
                                          Percent(self - layout.shown_self(), total));
    out.Prose(fmt::format("Left out: {}{}. Raise --lines, or --focus.", Counted(hidden, "call"),
                          self > layout.shown_self() ? share : ""));
  }
}

Json TreeToJson(const CallTree& tree, const std::vector<Symbol>& symbols, const Weight& weight) {
  struct Pending {
    NodeId node;
    int64_t parent;
    int64_t depth;
  };
  Json nodes = Json::Array();
  int64_t index = -1;
  for (std::vector<Pending> pending = {{CallTree::kRoot, -1, -1}}; !pending.empty(); ++index) {
    const auto [id, parent, depth] = pending.back();
    pending.pop_back();
    for (const NodeId child : std::views::reverse(tree.ChildrenOf(id))) {
      pending.push_back({child, index, depth + 1});
    }
    if (id == CallTree::kRoot) continue;
    const CallTree::Node& node = tree.nodes()[id];
    const Symbol& symbol = symbols[node.symbol];
    nodes.Push(Json::Object({{"function", symbol.name},
                             {"module", symbol.module},
                             {"kind", NameOf(symbol.role)},
                             {"parent", parent < 0 ? Json() : Json(parent)},
                             {"depth", depth},
                             {"self", weight.Shown(node.self)},
                             {"total", weight.Shown(node.total)}}));
  }
  return nodes;
}

}  // namespace cairn
