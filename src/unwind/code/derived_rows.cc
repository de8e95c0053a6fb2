#include "unwind/code/derived_rows.h"

#include <algorithm>

namespace cairn::code {

uint32_t DerivedRows::NumberOf(const Rule& rule) {
  if (last_number_ != 0 && *rules_[last_number_ - 1] == rule) return last_number_;
  const auto [entry, added] = numbers_.try_emplace(rule, rules_.size() + 1);
  if (added) rules_.push_back(&entry->first);
  return last_number_ = entry->second;
}

void DerivedRows::Page::SetRule(uint32_t start, uint32_t end, uint32_t rule) {
  const auto first = std::ranges::lower_bound(runs, start, {}, &Run::offset);
  const auto last = std::ranges::upper_bound(runs, end, {}, &Run::offset);
  const uint32_t after = last[-1].rule;
  auto next = runs.erase(first, last);
  if (end < kPageBytes && after != rule) next = runs.insert(next, {end, after});
  if (next == runs.begin() || next[-1].rule != rule) runs.insert(next, {start, rule});
}

void DerivedRows::Cover(ModuleRange range, uint32_t number, bool is_one_instruction) {
  if (extent_.empty()) extent_ = range;
  extent_ = {std::min(extent_.start, range.start), std::max(extent_.end, range.end)};
  for (ModuleAddress at = range.start; at < range.end;) {
    std::unique_ptr<Page>& page = pages_[at.value / kPageBytes];
    if (!page) page = std::make_unique<Page>();
    const uint32_t start = at.value % kPageBytes;
    const uint32_t end = std::min(start + (range.end - at), kPageBytes);
    page->SetRule(start, end, number);
    ++page->revision;
    for (uint32_t offset = start; offset < end; ++offset, at = at + 1) {
      page->covered[offset] = true;
      page->starts[offset] = !is_one_instruction || at == range.start;
    }
  }
}

void DerivedRows::Set(ModuleRange instruction, const std::optional<Rule>& rule) {
  Cover(instruction, rule ? NumberOf(*rule) : 0, /*is_one_instruction=*/true);
}

void DerivedRows::SetRun(ModuleRange run, const Rule& rule) {
  Cover(run, NumberOf(rule), /*is_one_instruction=*/false);
}

const Rule* DerivedRows::RuleAt(ModuleAddress address) const {
  const Page* page = PageAt(address);
  if (page == nullptr) return nullptr;
  const Run run =
      std::ranges::upper_bound(page->runs, address.value % kPageBytes, {}, &Run::offset)[-1];
  return run.rule != 0 ? rules_[run.rule - 1] : nullptr;
}

void DerivedRows::ForEachRow(ModuleRange range, RowVisitor visit) const {
  for (ModuleAddress base = range.start - range.start.value % kPageBytes; base < range.end;
       base = base + kPageBytes) {
    const Page* page = PageAt(base);
    for (size_t i = 0; page != nullptr && i < page->runs.size(); ++i) {
      const auto [offset, rule] = page->runs[i];
      const ModuleRange row = ModuleRange{base + offset, base + page->EndOfRun(i)}.Within(range);
      if (rule != 0 && !row.empty()) visit(row, *rules_[rule - 1]);
    }
  }
}

}  // namespace cairn::code
