#include <ranges>

#include "analysis/query/field_text.h"
#include "analysis/query/function_pattern.h"
#include "analysis/time/stack_chart.h"
#include "base/text.h"
#include "server/answers.h"

namespace cairn::answers {
namespace {

constexpr size_t kMaxFlameBoxes = 20'000;
constexpr size_t kMaxListedThreads = 200;

// Lists each frame of a chart once, and says whether it matches the search.
class FrameList {
 public:
  FrameList(const Shape& shape, const Query& query) : shape_(shape) {
    if (!query.Text("search").empty()) search_.emplace(query.Text("search"));
  }

  size_t IndexOf(const Symbol& symbol) {
    const auto [entry, added] =
        indexes_.try_emplace({symbol.name, symbol.module, symbol.role}, indexes_.size());
    if (!added) return entry->second;
    Json frame = shape_.Describe(symbol);
    if (search_ && symbol.role < Role::kMarker && search_->Matches(symbol.name)) {
      frame.Set("matches", true);
    }
    json_.Push(frame);
    return entry->second;
  }
  const Json& json() const { return json_; }

 private:
  const Shape& shape_;
  std::optional<NamePattern> search_;
  absl::flat_hash_map<std::tuple<std::string, std::string, Role>, size_t> indexes_;
  Json json_ = Json::Array();
};

struct FlameBox {
  GroupId group = 0;
  int32_t parent = -1;
  uint64_t start = 0;  // The weight to its left, within the box that is zoomed to.
};

// The boxes from the root to the one that is zoomed to, or as far as that path still goes.
std::vector<FlameBox> ZoomedPath(GroupTree& tree, const std::vector<uint64_t>& hashes) {
  std::vector<FlameBox> boxes = {{GroupTree::kRoot}};
  for (const uint64_t hash : hashes) {
    const GroupTree::Groups children = tree.ChildrenOf(boxes.back().group);
    const auto found =
        std::ranges::find(children, hash, [&](GroupId id) { return tree.NameHashOf(id); });
    if (found == children.end() || tree.WeightOf(*found) == 0) break;
    boxes.push_back({*found, static_cast<int32_t>(boxes.size() - 1)});
  }
  return boxes;
}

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
  if (total == 0) return Empty(workspace.ExplainEmpty(query));

  std::vector<FlameBox> boxes = ZoomedPath(tree, query.Numbers("zoom"));
  const size_t zoomed = boxes.size() - 1;
  const uint64_t pixel = tree.WeightOf(boxes.back().group) /
                         std::max<uint64_t>(query.Number("pixels", kMaxPixels).value_or(0), 1);
  // Level by level, so that a limit cuts off the tips.
  for (size_t parent = zoomed; parent < boxes.size() && boxes.size() < kMaxFlameBoxes; ++parent) {
    uint64_t start = boxes[parent].start;
    for (const GroupId child : tree.ChildrenOf(boxes[parent].group)) {
      const uint64_t weight = tree.WeightOf(child);
      if (weight > pixel) boxes.push_back({child, static_cast<int32_t>(parent), start});
      start += weight;
    }
  }

  FrameList frames(shape, query);
  const Weight& weight = tree.view().weight();
  const auto shown = [&](uint64_t amount) { return InUnits(amount, weight.divisor()); };
  const Json list = ListOf(boxes, [&](const FlameBox& box) {
    const size_t frame = frames.IndexOf(tree.FrameOf(box.group));
    return ListOf(std::array<Json, 6>{tree.NameHashOf(box.group), box.parent, frame,
                                      shown(box.start), shown(tree.WeightOf(box.group)),
                                      shown(tree.SelfOf(box.group))});
  });
  const std::string search = query.Text("search");
  const uint64_t matched =
      search.empty() ? 0 : WeightWith(shape.profile(), shaped.selection, search);
  return Json::Object({{"unit", weight.unit()},
                       {"zoomed", zoomed},
                       {"matched", shown(matched)},
                       {"cut", boxes.size() >= kMaxFlameBoxes},
                       {"frames", frames.json()},
                       {"boxes", list}});
}

Json Chart(Workspace& workspace, const Query& query) {
  const Workspace::Shaped shaped = workspace.Select(query);
  Shape& shape = *shaped.shape;
  const auto lock = shape.Lock();
  const Profile& profile = shape.profile();
  const Nanoseconds from = shaped.selection.from;
  const Nanoseconds to = std::min(shaped.selection.to, profile.Duration());
  const uint64_t columns = std::max<uint64_t>(query.Number("pixels", kMaxPixels).value_or(0), 1);
  const StackChart chart(View(profile, shaped.selection), shape.paths(), from, to, columns,
                         query.Number("thread", UINT32_MAX));
  if (!chart.thread) return Empty(workspace.ExplainEmpty(query));
  FrameList frames(shape, query);
  const Json boxes = ListOf(chart.boxes, [&](const StackChart::Box& box) {
    return ListOf(std::array<uint64_t, 4>{box.depth, box.first, box.end,
                                          frames.IndexOf(shape.paths().symbols()[box.symbol])});
  });
  const Json threads = ListOf(
      chart.threads | std::views::take(kMaxListedThreads),
      [&](ThreadId id) { return Json::Object({{"id", id}, {"name", ThreadText(profile, id)}}); });
  return Json::Object({{"from", from},
                       {"to", to},
                       {"columns", columns},
                       {"thread", *chart.thread},
                       {"threads", threads},
                       {"cut", chart.cut},
                       {"frames", frames.json()},
                       {"boxes", boxes}});
}

}  // namespace cairn::answers
