#include <ranges>

#include "analysis/query/field_text.h"
#include "analysis/time/stack_chart.h"
#include "base/text.h"
#include "server/answers.h"
#include "server/flame_layout.h"

namespace cairn::answers {
namespace {

constexpr size_t kMaxListedThreads = 200;

uint64_t WeightWith(const Profile& profile, Selection selection, const std::string& pattern) {
  selection.focus.push_back(pattern);
  return TotalWeight(View(profile, selection));
}

}  // namespace

Json Flame(Workspace& workspace, const Query& query) {
  const Workspace::Shaped shaped = workspace.Select(query);
  Shape& shape = *shaped.shape;
  const auto lock = shape.Lock();
  const std::shared_ptr<GroupTree> table = shape.TableOf(query, shaped.selection);
  GroupTree& tree = *table;
  const uint64_t total = tree.WeightOf(GroupTree::kRoot);
  if (tree.view().weight().can_be_negative() && shaped.selection.from > 0)
    return Empty("in a range, growth can be negative, which only the tables can show");
  if (total == 0) return Empty(workspace.ExplainEmpty(query));

  const auto children = [&](GroupId id) {
    const GroupTree::Groups groups = tree.ChildrenOf(id);
    return std::vector<uint32_t>(groups.begin(), groups.end());
  };
  const FlameLayout layout({children, std::bind_front(&GroupTree::WeightOf, &tree),
                            std::bind_front(&GroupTree::NameHashOf, &tree)},
                           query);
  FrameList frames(std::bind_front(&Shape::Describe, &shape), query);
  const Weight& weight = tree.view().weight();
  const auto shown = [&](uint64_t amount) { return InUnits(amount, weight.divisor()); };
  const Json list = ListOf(layout.boxes, [&](const FlameLayout::Box& box) {
    const size_t frame = frames.IndexOf(tree.FrameOf(box.node));
    return ListOf(std::array<Json, 6>{tree.NameHashOf(box.node), box.parent, frame,
                                      shown(box.start), shown(tree.WeightOf(box.node)),
                                      shown(tree.SelfOf(box.node))});
  });
  const std::string search = query.Text("search");
  const uint64_t matched =
      search.empty() ? 0 : WeightWith(shape.profile(), shaped.selection, search);
  return Json::Object({{"unit", weight.unit()},
                       {"zoomed", layout.zoomed},
                       {"matched", shown(matched)},
                       {"cut", layout.is_cut()},
                       {"frames", frames.json()},
                       {"boxes", list}});
}

Json Chart(Workspace& workspace, const Query& query) {
  const Workspace::Shaped shaped = workspace.Select(query);
  Shape& shape = *shaped.shape;
  const auto lock = shape.Lock();
  const Profile& profile = shape.profile();
  const StackChart chart(shaped.selection, shape.paths(), PixelsOf(query),
                         query.Number("thread", UINT32_MAX));
  if (!chart.thread) return Empty(workspace.ExplainEmpty(query));
  FrameList frames(std::bind_front(&Shape::Describe, &shape), query);
  const Json boxes = ListOf(chart.boxes, [&](const StackChart::Box& box) {
    return ListOf(std::array<Json, 6>{box.depth, box.from, box.to,
                                      frames.IndexOf(shape.paths().symbols()[box.symbol]),
                                      box.covered, NameOf(box.state)});
  });
  const Json threads = ListOf(
      chart.threads | std::views::take(kMaxListedThreads),
      [&](ThreadId id) { return Json::Object({{"id", id}, {"name", ThreadText(profile, id)}}); });
  return Json::Object({{"from", shaped.selection.from},
                       {"to", EndOfPicture(profile, shaped.selection)},
                       {"thread", *chart.thread},
                       {"threads", threads},
                       {"cut", chart.cut},
                       {"frames", frames.json()},
                       {"boxes", boxes}});
}

}  // namespace cairn::answers
