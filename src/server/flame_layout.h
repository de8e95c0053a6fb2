#pragma once

#include <functional>
#include <vector>

#include "analysis/query/function_pattern.h"
#include "analysis/stacks/call_paths.h"
#include "base/json.h"
#include "server/query.h"

namespace cairn {

// The boxes of a flame graph that are wide enough to see, for a query's zoom and pixels.
struct FlameLayout {
  // Its root is node zero.
  struct Tree {
    std::function<std::vector<uint32_t>(uint32_t)> children;
    std::function<uint64_t(uint32_t)> width;
    std::function<uint64_t(uint32_t)> id;  // The same in every selection.
  };
  struct Box {
    uint32_t node = 0;
    int32_t parent = -1;
    uint64_t start = 0;  // The width to its left, within the box that is zoomed to.
  };

  static constexpr size_t kMaxBoxes = 20'000;

  FlameLayout(const Tree& tree, const Query& query);

  bool is_cut() const { return boxes.size() >= kMaxBoxes; }

  std::vector<Box> boxes;
  size_t zoomed = 0;  // The boxes up to this one are the path that is zoomed to.
};

// Lists each frame of a chart once, and says whether it matches the query's search.
class FrameList {
 public:
  FrameList(std::function<Json(const Symbol&)> describe, const Query& query);

  size_t IndexOf(const Symbol& symbol);
  const Json& json() const { return json_; }

 private:
  std::function<Json(const Symbol&)> describe_;
  std::optional<NamePattern> search_;
  absl::flat_hash_map<std::tuple<std::string, std::string, Role>, size_t> indexes_;
  Json json_ = Json::Array();
};

}  // namespace cairn
