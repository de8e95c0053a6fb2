#include "profile/events.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace cairn {
namespace {

void ForEachColumn(EventTable& table, auto visit) {
  visit(table.times);
  visit(table.threads);
  visit(table.stacks);
  visit(table.cpus);
  for (Column<int64_t>& column : table.values) visit(column);
}

}  // namespace

std::optional<size_t> EventKind::FindField(std::string_view wanted) const {
  const auto found = std::ranges::find(fields, wanted, &Field::name);
  return found != fields.end() ? std::optional<size_t>(found - fields.begin()) : std::nullopt;
}

const Column<int64_t>* EventTable::FindValues(std::string_view field) const {
  const std::optional<size_t> index = kind.FindField(field);
  return index ? &values[*index] : nullptr;
}

size_t EventTable::LowerBound(Nanoseconds time) const {
  const auto rows = std::views::iota(size_t{0}, size());
  return std::ranges::partition_point(rows, [&](size_t row) { return times[row] < time; }) -
         rows.begin();
}

[[gnu::flatten]] void EventTable::Add(const Event& event) {
  times.push_back(event.time);
  threads.push_back(event.thread);
  stacks.push_back(event.stack);
  cpus.push_back(event.cpu);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i].push_back(i < event.values.size() ? event.values[i] : 0);
  }
}

void EventTable::Reserve(size_t rows) {
  ForEachColumn(*this, [&](auto& column) { column.reserve(rows); });
}

void EventTable::Reorder(const std::vector<uint32_t>& rows) {
  ForEachColumn(*this, [&](auto& column) { column.Reorder(rows); });
}

void EventTable::SortByTime() {
  const auto time_of = [&](size_t row) { return times[row]; };
  if (std::ranges::is_sorted(std::views::iota(size_t{0}, size()), {}, time_of)) return;
  std::vector<uint32_t> rows(size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, time_of);
  Reorder(rows);
}

}  // namespace cairn
