#include "machine/binaries/excerpt_history.h"

#include <algorithm>
#include <ranges>

namespace cairn {

const ExcerptHistory::Entry* ExcerptHistory::Find(uint32_t process, ModuleAddress address,
                                                  Nanoseconds time) const {
  const auto page = pages_.find(address.value / kPageBytes);
  if (page == pages_.end()) return nullptr;
  for (const auto& entry : std::views::reverse(page->second.entries)) {
    if (entry->process != process || entry->receipt.valid_from > time) continue;
    const auto row = std::ranges::upper_bound(entry->rows, address, {}, &ModuleRange::end);
    if (row != entry->rows.end() && row->Contains(address)) return entry.get();
  }
  return nullptr;
}

bool ExcerptHistory::MayTry(ModuleAddress address, Nanoseconds time) {
  // An interpreter has about a hundred routines in a page.
  constexpr Nanoseconds kTimeForEachTry = 20 * kMillisecond;
  constexpr Nanoseconds kTimeInAdvance = 128 * kTimeForEachTry;
  Nanoseconds& paid_until = pages_[address.value / kPageBytes].paid_until;
  if (paid_until > time + kTimeInAdvance) return false;
  paid_until = std::max(paid_until, time) + kTimeForEachTry;
  return true;
}

void ExcerptHistory::Add(uint32_t process, Excerpt excerpt, ExcerptTables::Receipt receipt,
                         uint64_t perf_map_bytes) {
  // Samples that used the tables' last round may still be on their way.
  if (std::exchange(round_, receipt.round) != receipt.round) {
    for (auto& [number, page] : pages_)
      std::erase_if(page.entries, [&](const auto& old) { return old->receipt.round + 1 < round_; });
    absl::erase_if(pages_, [](const auto& page) { return page.second.entries.empty(); });
  }
  const ModuleRange range = excerpt.range();
  Entry entry{process, {excerpt.start, std::move(excerpt.bytes)}, {}, receipt, perf_map_bytes};
  for (const Excerpt::Row& row : excerpt.rows) {
    if (entry.rows.empty() || entry.rows.back().end != row.range.start)
      entry.rows.push_back(row.range);
    entry.rows.back().end = row.range.end;
  }
  const auto shared = std::make_shared<const Entry>(std::move(entry));
  for (uint64_t page = range.start.value / kPageBytes; page * kPageBytes < range.end.value; ++page)
    pages_[page].entries.push_back(shared);
}

}  // namespace cairn
