#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <bitset>
#include <memory>
#include <vector>

#include "base/byte_writer.h"
#include "unwind/rule_source.h"

namespace cairn::code {

// The rule of each instruction that has been analysed, and where the instructions start.
class DerivedRows {
 public:
  // Throws an Error if the bytes make no sense.
  static DerivedRows Read(ByteReader& in);
  void Write(ByteWriter& out) const;
  // Takes the rules of each page in which the other has analysed more, until it has `most_pages`.
  // Returns whether it took any.
  bool Merge(const DerivedRows& other, size_t most_pages);

  // `rule` is absent for an instruction that was understood but has no rule.
  void Set(ModuleRange instruction, const std::optional<Rule>& rule);
  // For several instructions at once. Any of their bytes then counts as the start of one.
  void SetRun(ModuleRange run, const Rule& rule);
  // It grows whenever a rule in the address's page is set.
  uint32_t RevisionOfPage(ModuleAddress address) const {
    const Page* page = PageAt(address);
    return page != nullptr ? page->revision : 0;
  }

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
  bool empty() const { return pages_.empty(); }
  // From the first analysed instruction to the last.
  ModuleRange extent() const { return extent_; }

 private:
  // Bytes with one rule, up to the next run or the end of the page.
  struct Run {
    uint32_t offset = 0;
    uint32_t rule = 0;  // Its index plus one; zero for none.
  };
  struct Page {
    void SetRule(uint32_t start, uint32_t end, uint32_t rule);
    uint32_t EndOfRun(size_t index) const {
      return index + 1 < runs.size() ? runs[index + 1].offset : kPageBytes;
    }

    std::bitset<kPageBytes> starts;
    std::bitset<kPageBytes> covered;
    std::vector<Run> runs = {Run()};
    uint32_t revision = 0;
  };

  const Page* PageAt(ModuleAddress address) const {
    const auto found = pages_.find(address.value / kPageBytes);
    return found != pages_.end() ? found->second.get() : nullptr;
  }
  uint32_t NumberOf(const Rule& rule);
  void Cover(ModuleRange range, uint32_t number, bool is_one_instruction);

  absl::flat_hash_map<uint64_t, std::unique_ptr<Page>> pages_;
  absl::node_hash_map<Rule, uint32_t> numbers_;
  std::vector<const Rule*> rules_;  // The keys of `numbers_`. A rule is too large to keep twice.
  uint32_t last_number_ = 0;
  ModuleRange extent_;
};

}  // namespace cairn::code
