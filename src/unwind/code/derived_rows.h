#pragma once

#include <absl/container/flat_hash_map.h>

#include <bitset>
#include <deque>
#include <memory>
#include <vector>

#include "unwind/rule_source.h"

namespace cairn::code {

// The rule of each instruction that has been analysed, and where the instructions start.
class DerivedRows {
 public:
  // `rule` is absent for an instruction that was understood but has no rule.
  void Set(ModuleRange instruction, const std::optional<Rule>& rule);

  // Whether an analysed instruction starts at, or covers, the address.
  bool StartsAt(ModuleAddress address) const {
    const Page* page = PageAt(address);
    return page != nullptr && page->starts[address.value % kPageBytes];
  }
  bool Covers(ModuleAddress address) const {
    const Page* page = PageAt(address);
    return page != nullptr && page->covered[address.value % kPageBytes];
  }
  // The rule of the instruction that covers the address. It lives as long as this object.
  const Rule* RuleAt(ModuleAddress address) const;
  void ForEachRow(ModuleRange range, RowVisitor visit) const;

 private:
  // Bytes with one rule, up to the next run or the end of the page.
  struct Run {
    uint32_t offset = 0;
    uint32_t rule = 0;  // Its index plus one; zero for none.
  };
  struct Page {
    void SetRule(uint32_t start, uint32_t end, uint32_t rule);

    std::bitset<kPageBytes> starts;
    std::bitset<kPageBytes> covered;
    std::vector<Run> runs = {Run()};
  };

  const Page* PageAt(ModuleAddress address) const {
    const auto found = pages_.find(address.value / kPageBytes);
    return found != pages_.end() ? found->second.get() : nullptr;
  }
  uint32_t NumberOf(const Rule& rule);

  absl::flat_hash_map<uint64_t, std::unique_ptr<Page>> pages_;
  std::deque<Rule> rules_;
  absl::flat_hash_map<Rule, uint32_t> numbers_;
  uint32_t last_number_ = 0;
};

}  // namespace cairn::code
