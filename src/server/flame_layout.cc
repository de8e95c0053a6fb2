#include "server/flame_layout.h"

#include "server/answers.h"

namespace cairn {

FlameLayout::FlameLayout(const Tree& tree, const Query& query) : boxes(1) {
  for (const uint64_t id : query.Numbers("zoom")) {
    const std::vector<uint32_t> children = tree.children(boxes.back().node);
    const auto found = std::ranges::find(children, id, tree.id);
    if (found == children.end() || tree.width(*found) == 0) break;
    boxes.push_back({*found, static_cast<int32_t>(zoomed++)});
  }
  const uint64_t pixel = tree.width(boxes.back().node) / answers::PixelsOf(query);
  // Level by level, so that a limit cuts off the tips.
  for (size_t parent = zoomed; parent < boxes.size() && !is_cut(); ++parent) {
    uint64_t start = boxes[parent].start;
    for (const uint32_t child : tree.children(boxes[parent].node)) {
      const uint64_t width = tree.width(child);
      if (width > pixel) boxes.push_back({child, static_cast<int32_t>(parent), start});
      start += width;
    }
  }
}

FrameList::FrameList(std::function<Json(const Symbol&)> describe, const Query& query)
    : describe_(std::move(describe)) {
  if (!query.Text("search").empty()) search_.emplace(query.Text("search"));
}

size_t FrameList::IndexOf(const Symbol& symbol) {
  const auto [entry, added] =
      indexes_.try_emplace({symbol.name, symbol.module, symbol.role}, indexes_.size());
  if (!added) return entry->second;
  Json frame = describe_(symbol);
  if (search_ && IsFunction(symbol.role) && search_->Matches(symbol.name))
    frame.Set("matches", true);
  json_.Push(frame);
  return entry->second;
}

}  // namespace cairn
