#include "cli/reading_command.h"
#include "cli/tree_text.h"

namespace cairn {
namespace {

class Tree : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Flag("--inverted", "Start at the innermost functions, and go to their callers",
                   inverted_);
    arguments.Number({"--lines", "N", "Print up to this many rows; by default 60, of 0.5% or more"},
                     1, UINT32_MAX, lines_);
  }

  bool TakesNegativeWeights() const override { return true; }

  void Present(const Profile& profile, Output& out) override {
    const View view = Select(profile);
    CallPaths paths(profile);
    GroupTree tree(view, paths, Grouping::OfCalls(inverted_));
    const uint64_t total = tree.WeightOf(GroupTree::kRoot);
    if (json_) {
      JsonList nodes(Json::Document({{"event", view.kind().name},
                                     {"total", view.weight().Shown(total)},
                                     {"unit", view.weight().unit()}}),
                     "nodes", out);
      ForEachNodeAsJson(tree, [&](const Json& node) { nodes.Push(node); });
      return nodes.Finish();
    }
    out.Line(Describe(view, total));
    PrintTree(tree, total, lines_, out);
  }

  bool inverted_ = false;
  uint64_t lines_ = 0;
};

const Registered<Tree> kTreeEntry("tree", "The call tree, from the roots down or inverted");

}  // namespace
}  // namespace cairn
