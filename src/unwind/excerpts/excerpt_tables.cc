#include "unwind/excerpts/excerpt_tables.h"

#include <absl/container/btree_map.h>

#include <algorithm>
#include <atomic>
#include <bit>

namespace cairn {
namespace {

// The recorder keeps the bytes of every excerpt that may be in use.
constexpr size_t kMostBytesInRound = 32 << 20;

// Makes `row` hold from its offset up to `end`. The rows start at offset zero.
void Overwrite(std::vector<cairn_excerpt_row>& rows, cairn_excerpt_row row, uint64_t end) {
  const auto offset = [](const cairn_excerpt_row& of) -> uint64_t { return of.offset; };
  const auto last = std::ranges::upper_bound(rows, end, {}, offset);
  cairn_excerpt_row after = last[-1];
  after.offset = end;
  auto next = rows.erase(std::ranges::lower_bound(rows, offset(row), {}, offset), last);
  if (end < kPageBytes) next = rows.insert(next, after);
  rows.insert(next, row);
}

}  // namespace

// With the key's row.
std::span<const ExcerptTables::Row> ExcerptTables::RowsAt(uint32_t index) const {
  const uint32_t page = tables_.pages[index];
  if (page == 0) return {};
  return {&tables_.rows[page >> CAIRN_FAST_ROW_COUNT_BITS], (page & kMaxRowsInPage) + 1};
}

// Where the page is, or else where it should go.
uint32_t ExcerptTables::IndexOfPage(uint64_t key) const {
  const uint32_t first = cairn_excerpt_page_index(key);
  for (const uint32_t index : {first, first ^ 1}) {
    if (!RowsAt(index).empty() && RowsAt(index).front().page_key == key) return index;
  }
  return RowsAt(first).empty() ? first : first ^ 1;
}

std::span<const ExcerptTables::Row> ExcerptTables::RowsOfPage(uint64_t key) const {
  const std::span<const Row> rows = RowsAt(IndexOfPage(key));
  return !rows.empty() && rows.front().page_key == key ? rows.subspan(1) : std::span<const Row>();
}

std::optional<ExcerptTables::Entry> ExcerptTables::Find(uint32_t process,
                                                        ModuleAddress address) const {
  const std::lock_guard lock(mutex_);
  const std::span<const Row> rows = RowsOfPage(cairn_excerpt_page_key(process, address.value));
  const auto next = std::ranges::upper_bound(rows, address.value % kPageBytes, {},
                                             [](const Row& row) -> uint64_t { return row.offset; });
  if (next == rows.begin() || next[-1].rule == 0) return std::nullopt;
  return Entry{tables_.excerpts[next[-1].excerpt], tables_.rules[next[-1].rule]};
}

// Zero, which hands over, if the table is full.
uint16_t ExcerptTables::NumberOf(const cairn_fast_rule& rule) {
  const auto bits = std::bit_cast<CompactRuleBits>(rule);
  if (const auto found = rule_numbers_.find(bits); found != rule_numbers_.end())
    return found->second;
  const size_t number = rule_numbers_.size() + 1;
  if (number == CAIRN_EXCERPT_RULES) return 0;
  tables_.rules[number] = rule;
  return rule_numbers_[bits] = number;
}

bool ExcerptTables::WritePage(uint64_t key, std::span<const Row> rows) {
  const std::optional<uint32_t> first = free_rows_.Take(rows.size() + 1);
  if (!first) return false;
  tables_.rows[*first].page_key = key;
  std::ranges::copy(rows, &tables_.rows[*first + 1]);
  const uint32_t index = IndexOfPage(key);
  const std::span<const Row> old = RowsAt(index);
  std::atomic_ref(tables_.pages[index]).store(*first << CAIRN_FAST_ROW_COUNT_BITS | rows.size());
  if (old.empty()) return true;
  ++std::atomic_ref(tables_.epoch);
  free_rows_.GiveBack(old.data() - tables_.rows, old.size());
  return true;
}

bool ExcerptTables::WriteRows(uint32_t process, const Excerpt& excerpt, uint32_t number) {
  absl::btree_map<uint64_t, std::vector<Row>> rows_by_key;
  for (const auto& [range, rule] : excerpt.rows) {
    for (ModuleAddress at = range.start; at < range.end;) {
      const uint64_t key = cairn_excerpt_page_key(process, at.value);
      std::vector<Row>& rows = rows_by_key[key];
      if (rows.empty()) rows.assign(RowsOfPage(key).begin(), RowsOfPage(key).end());
      // Two more may be added. A page that is full starts afresh.
      if (rows.empty() || rows.size() + 2 > kMaxRowsInPage) rows = {Row{}};
      Row row{};
      row.offset = at.value % kPageBytes;
      row.rule = NumberOf(rule);
      row.excerpt = number;
      const uint64_t end = std::min(row.offset + (range.end - at), kPageBytes);
      Overwrite(rows, row, end);
      at = at + (end - row.offset);
    }
  }
  return std::ranges::all_of(rows_by_key,
                             [&](const auto& page) { return WritePage(page.first, page.second); });
}

void ExcerptTables::Reset() {
  for (uint32_t& page : tables_.pages) std::atomic_ref(page).store(0, std::memory_order_relaxed);
  ++std::atomic_ref(tables_.epoch);
  rule_numbers_.clear();
  free_rows_ = FreeRanges(CAIRN_EXCERPT_ROWS);
  excerpts_ = bytes_ = 0;
  ++round_;
}

ExcerptTables::Receipt ExcerptTables::Publish(uint32_t process, const Excerpt& excerpt) {
  const uint64_t checksum = ExcerptChecksum(excerpt.start, excerpt.bytes);
  const std::lock_guard lock(mutex_);
  const Nanoseconds now = Now();
  const auto write = [&] {
    if (excerpts_ == CAIRN_EXCERPTS || (bytes_ += excerpt.bytes.size()) > kMostBytesInRound ||
        rule_numbers_.size() + 1 == CAIRN_EXCERPT_RULES) {
      return false;
    }
    tables_.excerpts[excerpts_] = {excerpt.start.value, checksum, now, excerpt.bytes.size()};
    return WriteRows(process, excerpt, excerpts_++);
  };
  if (!write()) {
    Reset();
    write();
  }
  return {now, round_};
}

}  // namespace cairn
