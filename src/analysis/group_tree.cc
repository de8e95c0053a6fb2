#include "analysis/group_tree.h"

#include <algorithm>
#include <numeric>

#include "analysis/function_pattern.h"
#include "base/error.h"

namespace cairn {
namespace {

// Numbers the distinct pairs of a small ID and a value. Most IDs meet just one value, and those
// need no hash map.
class PairNumbers {
 public:
  uint32_t NumberOf(uint32_t id, int64_t value) {
    if (id >= firsts_.size()) firsts_.resize(std::max<size_t>(id + 1, 2 * firsts_.size()));
    First& first = firsts_[id];
    if (first.number == kNone) first = {value, count_++};
    if (first.value == value) return first.number;
    const auto [entry, added] = others_.try_emplace({id, value}, count_);
    count_ += added ? 1 : 0;
    return entry->second;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;
  struct First {
    int64_t value = 0;
    uint32_t number = kNone;
  };

  std::vector<First> firsts_;
  absl::flat_hash_map<std::pair<uint32_t, int64_t>, uint32_t> others_;
  uint32_t count_ = 0;
};

}  // namespace

GroupTree::GroupTree(const Profile& profile, const std::string& event, const Grouping& grouping,
                     CallPaths& paths, size_t first_row, size_t end_row)
    : view_(profile, {.event = event}),
      paths_(paths),
      inverted_(grouping.inverted),
      first_row_(first_row) {
  if (grouping.by.empty()) throw UsageError("choose at least one column to group by");
  for (const std::string& name : grouping.by) {
    TableKey key = MakeTableKey(name, view_, paths_);
    if (std::ranges::count(keys_, key.name, &TableKey::name) > 0) {
      throw UsageError(fmt::format("the table is grouped by '{}' twice", key.name));
    }
    keys_.push_back(std::move(key));
  }
  Classify(end_row);
  StudyPaths(grouping.base);
  cursors_.resize(class_keys_.size() / keys_.size());
  for (ClassId id = 0; id < cursors_.size(); ++id) {
    bool has_base = true;
    for (uint32_t level = 0; level < keys_.size() && !bases_.empty(); ++level) {
      has_base &= !keys_[level].is_stack || bases_[KeyOf(id, level)] != CallPaths::kEmpty;
    }
    if (!has_base) continue;
    cursors_[id] = Enter(id, 0);
    order_.push_back(id);
  }
  groups_.push_back({.end = static_cast<uint32_t>(order_.size()), .name_hash = 1});
}

void GroupTree::Classify(size_t end_row) {
  // The stack all but settles the other keys, so each stack remembers its latest class.
  struct Latest {
    uint32_t others = UINT32_MAX;
    ClassId id = 0;
  };
  constexpr size_t kAhead = 24;
  const size_t lead = std::ranges::find(keys_, "stack", &TableKey::name) - keys_.begin();
  const Column<StackId>& stacks = view_.table().stacks;
  std::vector<Latest> latest(view_.profile().stacks.size());
  std::vector<PairNumbers> pairs(keys_.size());
  std::vector<int64_t> values(keys_.size());
  class_of_row_.reserve(end_row - first_row_);
  size_t classes = 0;
  for (size_t row = first_row_; row < end_row; ++row) {
    if (row + kAhead < end_row) __builtin_prefetch(&latest[stacks[row + kAhead]]);
    ClassId id = 0;
    for (size_t level = 0; level < values.size(); ++level) {
      if (level != lead) id = pairs[level].NumberOf(id, values[level] = keys_[level].of(row));
    }
    if (lead < values.size()) {
      Latest& known = latest[stacks[row]];
      if (known.others != id)
        known = {id, pairs[lead].NumberOf(values[lead] = keys_[lead].of(row), id)};
      id = known.id;
    }
    class_of_row_.push_back(id);
    if (id < classes) continue;
    if (++classes > kMaxClasses) throw TooManyGroups();
    class_keys_.insert(class_keys_.end(), values.begin(), values.end());
  }
}

void GroupTree::StudyPaths(const std::string& base) {
  const std::vector<CallPaths::Node>& nodes = paths_.nodes();
  heights_.resize(inverted_ ? 0 : nodes.size());
  for (PathId id = 1; id < heights_.size(); ++id) {
    const Height caller = heights_[nodes[id].caller];
    const Height far = heights_[caller.jump];
    const bool even = caller.depth - far.depth == far.depth - heights_[far.jump].depth;
    heights_[id] = {caller.depth + 1, even ? far.jump : nodes[id].caller};
  }
  if (base.empty()) return;
  const NamePattern wanted(base);
  std::vector<bool> matches;
  for (const Symbol& symbol : paths_.symbols()) matches.push_back(wanted.Matches(symbol.name));
  bases_.resize(nodes.size());
  for (PathId id = 1; id < nodes.size(); ++id) {
    const PathId outer = bases_[nodes[id].caller];
    const bool here = matches[nodes[id].symbol] && (!inverted_ || outer == CallPaths::kEmpty);
    bases_[id] = here ? id : outer;
  }
}

PathId GroupTree::AncestorAt(PathId path, uint32_t depth) const {
  while (heights_[path].depth > depth) {
    const PathId jump = heights_[path].jump;
    path = heights_[jump].depth >= depth ? jump : paths_.nodes()[path].caller;
  }
  return path;
}

GroupTree::Cursor GroupTree::Enter(ClassId id, uint32_t level) const {
  if (level == keys_.size() || !keys_[level].is_stack) return {level};
  const auto path = static_cast<PathId>(KeyOf(id, level));
  if (!bases_.empty()) return {level, bases_[path]};
  return {level, inverted_ ? path : AncestorAt(path, 1)};
}

bool GroupTree::EndsLevel(ClassId id) const {
  const auto& [level, at, ahead] = cursors_[id];
  if (!keys_[level].is_stack) return true;
  return inverted_ ? paths_.nodes()[at].caller == CallPaths::kEmpty : at == KeyOf(id, level);
}

void GroupTree::Advance(ClassId id) {
  Cursor& cursor = cursors_[id];
  if (EndsLevel(id)) {
    cursor = Enter(id, cursor.level + 1);
  } else if (inverted_) {
    cursor.at = paths_.nodes()[cursor.at].caller;
  } else {
    constexpr uint32_t kStride = 8;
    if (cursor.ahead == CallPaths::kEmpty || cursor.ahead == cursor.at) {
      cursor.ahead = AncestorAt(KeyOf(id, cursor.level), heights_[cursor.at].depth + kStride);
    }
    cursor.at = AncestorAt(cursor.ahead, heights_[cursor.at].depth + 1);
  }
}

void GroupTree::Split(GroupId parent) {
  if (groups_[parent].first_child != 0) return;
  groups_[parent].first_child = groups_.size();
  struct Item {
    int64_t key = 0;
    uint32_t level = 0;
    bool goes_on = false;
    ClassId id = 0;
  };
  std::vector<Item> items;
  items.reserve(groups_[parent].end - groups_[parent].begin);
  for (uint32_t place = groups_[parent].begin; place < groups_[parent].end; ++place) {
    const ClassId id = order_[place];
    const auto& [level, at, ahead] = cursors_[id];
    if (level == keys_.size()) {
      items.push_back({0, level, false, id});
      continue;
    }
    const int64_t key = keys_[level].is_stack ? paths_.nodes()[at].symbol : KeyOf(id, level);
    items.push_back({key, level, !EndsLevel(id), id});
    Advance(id);
  }
  // Later levels come first, so that the parent's own classes stay at the start of its range.
  const auto before = [](const Item& a, const Item& b) {
    return std::tie(b.level, a.key, a.goes_on) < std::tie(a.level, b.key, b.goes_on);
  };
  if (!std::ranges::is_sorted(items, before)) std::ranges::stable_sort(items, before);
  uint32_t place = groups_[parent].begin;
  for (const Item& item : items) {
    order_[place++] = item.id;
    if (item.level == keys_.size()) continue;
    if (groups_[parent].children == 0 || groups_.back().level != item.level ||
        groups_.back().key != item.key) {
      groups_.push_back({parent, item.level, item.key, place - 1, place - 1});
      ++groups_[parent].children;
    }
    groups_.back().end = place;
    if (!item.goes_on) groups_.back().own_end = place;
  }
}

const Symbol* GroupTree::SymbolOf(GroupId id) const {
  const Group& group = groups_[id];
  return id != kRoot && keys_[group.level].is_stack ? &paths_.symbols()[group.key] : nullptr;
}

std::string GroupTree::TextOf(GroupId id) const {
  const Symbol* symbol = SymbolOf(id);
  return symbol != nullptr ? symbol->name : keys_[groups_[id].level].text(groups_[id].key);
}

uint64_t GroupTree::NameHashOf(GroupId id) {
  std::vector<GroupId> missing;
  for (GroupId up = id; groups_[up].name_hash == 0; up = groups_[up].parent) missing.push_back(up);
  for (; !missing.empty(); missing.pop_back()) {
    Group& group = groups_[missing.back()];
    const Symbol* symbol = SymbolOf(missing.back());
    const std::string text =
        fmt::format("{} {} {} {}", groups_[group.parent].name_hash, keys_[group.level].name,
                    keys_[group.level].text(group.key), symbol != nullptr ? symbol->module : "");
    group.name_hash = std::hash<std::string>()(text) >> 16 | 1;
  }
  return groups_[id].name_hash;
}

}  // namespace cairn
