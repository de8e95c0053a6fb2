#include "cli/reading_command.h"
#include "cli/tree_text.h"

namespace cairn {
namespace {

class Tree : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Flag("--inverted", "Start at the innermost functions, and go to their callers",
                   inverted_);
    arguments.Number({"--lines", "N", "Print at most this many rows"}, 1, UINT32_MAX, lines_);
  }

  void Present(const Profile& profile, Output& out) override {
    const View view = Select(profile);
    const WeightedPaths weighted(view);
    const CallTree tree = inverted_ ? CallTree::Inverted(weighted) : CallTree::TopDown(weighted);
    if (json_) {
      out.Print(
          Json::Document({{"event", view.table().kind.name},
                          {"total", view.weight().Shown(weighted.total)},
                          {"unit", view.weight().unit()},
                          {"nodes", TreeToJson(tree, weighted.paths.symbols(), view.weight())}}));
      return;
    }
    out.Line(Describe(view, weighted.total));
    PrintTree(tree, weighted.paths.symbols(), weighted.total, lines_, out);
  }

  bool inverted_ = false;
  uint64_t lines_ = 60;
};

const Registered<Tree> kTreeEntry("tree", "The call tree, from the roots down or inverted");

}  // namespace
}  // namespace cairn
