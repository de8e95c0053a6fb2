#include "profile/events.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace cairn {
namespace {

void ForEachColumn(EventBlock& block, auto visit) {
  for (ColumnId id = 0; id < block.column_count(); ++id) EventBlock::WithColumn(block, id, visit);
}

}  // namespace

std::optional<size_t> EventKind::FindField(std::string_view wanted) const {
  const auto found = std::ranges::find(fields, wanted, &Field::name);
  return found != fields.end() ? std::optional<size_t>(found - fields.begin()) : std::nullopt;
}

std::optional<size_t> EventKind::FindField(std::string_view wanted, FieldType type) const {
  const std::optional<size_t> field = FindField(wanted);
  return field && fields[*field].type == type ? field : std::nullopt;
}

Columns Columns::All() {
  Columns all;
  all.wanted_.set();
  return all;
}

Columns& Columns::Add(ColumnId id) {
  wanted_.set(id);
  return *this;
}

Columns& Columns::Add(const Columns& more) {
  wanted_ |= more.wanted_;
  return *this;
}

size_t EventBlock::LowerBound(Nanoseconds time) const {
  const auto rows = std::views::iota(size_t{0}, size());
  return std::ranges::partition_point(rows, [&](size_t row) { return times[row] < time; }) -
         rows.begin();
}

[[gnu::flatten]] void EventBlock::Add(const Event& event) {
  times.push_back(event.time);
  threads.push_back(event.thread);
  stacks.push_back(event.stack);
  cpus.push_back(event.cpu);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i].push_back(i < event.values.size() ? event.values[i] : 0);
  }
}

void EventBlock::Append(const EventBlock& other, size_t first, size_t end) {
  times.Append(other.times, first, end);
  threads.Append(other.threads, first, end);
  stacks.Append(other.stacks, first, end);
  cpus.Append(other.cpus, first, end);
  values.resize(other.values.size());
  for (size_t i = 0; i < values.size(); ++i) values[i].Append(other.values[i], first, end);
}

void EventBlock::Reserve(size_t rows) {
  ForEachColumn(*this, [&](auto& column) { column.reserve(rows); });
}

void EventBlock::Reorder(std::span<const uint32_t> rows) {
  ForEachColumn(*this, [&](auto& column) { column.Reorder(rows); });
}

void EventBlock::SortByTime() {
  const auto time_of = [&](size_t row) { return times[row]; };
  if (std::ranges::is_sorted(std::views::iota(size_t{0}, size()), {}, time_of)) return;
  std::vector<uint32_t> rows(size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, time_of);
  Reorder(rows);
}

const Column<int64_t>* EventTable::FindValues(std::string_view field) const {
  const std::optional<size_t> index = kind.FindField(field);
  return index ? &values[*index] : nullptr;
}

}  // namespace cairn
