#include "unwind/rule_source.h"

#include <algorithm>

#include "base/error.h"

namespace cairn {

void FunctionTable::SetEntries(std::vector<Entry> entries) {
  entries_ = std::move(entries);
  if (!std::ranges::is_sorted(entries_, {}, &Entry::start)) {
    std::ranges::stable_sort(entries_, {}, &Entry::start);
  }
  sizes_.assign(entries_.size(), 0);
}

ModuleRange FunctionTable::KnownRangeOf(const Entry& entry) {
  uint32_t& size = sizes_[&entry - entries_.data()];
  if (size != 0) return {entry.start, entry.start + size};
  size = kDamaged;  // It stays so if RangeOf throws.
  const ModuleRange range = RangeOf(entry);
  size = range.start == entry.start && range.size() < kDamaged ? range.size() : 0;
  return range;
}

void FunctionTable::ForEachEntry(ModuleRange range, absl::FunctionRef<void(const Entry&)> visit) {
  auto entry = std::ranges::upper_bound(entries_, range.start, {}, &Entry::start);
  // An empty function can share its start with a real one.
  constexpr int kMaxSharingAStart = 4;
  if (entry != entries_.begin()) --entry;
  for (int i = 1; i < kMaxSharingAStart && entry != entries_.begin(); ++i) {
    if (entry[-1].start == entry->start) --entry;
  }
  for (; entry != entries_.end() && entry->start < range.end; ++entry) {
    if (sizes_[entry - entries_.begin()] == kDamaged) continue;
    try {
      const ModuleRange function = KnownRangeOf(*entry);
      if (function.empty() || function.Overlaps(range)) visit(*entry);
    } catch (const Error&) {
      continue;  // One damaged entry costs only its own function.
    }
  }
}

std::optional<Rule> FunctionTable::RuleAt(CodePoint point) {
  std::optional<Rule> found;
  ForEachRow({point.inside(), point.inside() + 1}, [&](ModuleRange row, const Rule& rule) {
    if (row.Contains(point.inside())) found = rule;
  });
  return found;
}

void FunctionTable::ForEachRow(ModuleRange range, RowVisitor visit) {
  ForEachEntry(range, [&](const Entry& entry) { VisitRows(entry, range, visit); });
}

std::optional<ModuleRange> FunctionTable::FunctionAt(ModuleAddress address) {
  std::optional<ModuleRange> found;
  ForEachFunction({address, address + 1}, [&](ModuleRange function) { found = function; });
  return found;
}

void FunctionTable::ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) {
  ForEachEntry(range, [&](const Entry& entry) {
    const ModuleRange function = KnownRangeOf(entry);
    if (!function.empty()) visit(function);
  });
}

}  // namespace cairn
