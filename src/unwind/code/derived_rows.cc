#include "unwind/code/derived_rows.h"

namespace cairn::code {

DerivedRows::Cell DerivedRows::CellAt(ModuleAddress address) const {
  const auto page = pages_.find(address.value / kPageBytes);
  return page != pages_.end() ? (*page->second)[address.value % kPageBytes] : 0;
}

void DerivedRows::Set(ModuleRange instruction, const std::optional<Rule>& rule) {
  if (rule && (rules_.empty() || rules_[last_index_] != *rule)) {
    const auto [entry, added] = indexes_.try_emplace(*rule, rules_.size());
    if (added) rules_.push_back(*rule);
    last_index_ = entry->second;
  }
  const Cell cell = (rule ? last_index_ + kFirstRule : kNoRule) * 2;
  Page* page = nullptr;
  for (uint64_t at = instruction.start.value; at < instruction.end.value; ++at) {
    if (page == nullptr || at % kPageBytes == 0) {
      std::unique_ptr<Page>& owner = pages_[at / kPageBytes];
      if (!owner) owner = std::make_unique<Page>();
      page = owner.get();
    }
    (*page)[at % kPageBytes] = cell + (at == instruction.start.value ? kStart : 0);
  }
}

void DerivedRows::ForEachRow(ModuleRange range, RowVisitor visit) const {
  for (uint64_t number = range.start.value / kPageBytes; number * kPageBytes < range.end.value;
       ++number) {
    const auto found = pages_.find(number);
    if (found == pages_.end()) continue;
    const Page& page = *found->second;
    const ModuleAddress base(number * kPageBytes);
    for (size_t start = 0, end = 0; start < kPageBytes; start = end) {
      while (end < kPageBytes && page[end] / 2 == page[start] / 2) ++end;
      if (const Rule* rule = RuleOf(page[start])) visit({base + start, base + end}, *rule);
    }
  }
}

}  // namespace cairn::code
