#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>
#include <memory>

#include "unwind/rule_source.h"

namespace cairn::code {

// The rule of each instruction that has been analysed, and where the instructions start.
class DerivedRows {
 public:
  // `rule` is absent for an instruction that was understood but has no rule.
  void Set(ModuleRange instruction, const std::optional<Rule>& rule);

  // Whether an analysed instruction starts at, or covers, the address.
  bool StartsAt(ModuleAddress address) const { return (CellAt(address) & kStart) != 0; }
  bool Covers(ModuleAddress address) const { return CellAt(address) != 0; }
  // The rule of the instruction that covers the address. It lives as long as this object.
  const Rule* RuleAt(ModuleAddress address) const { return RuleOf(CellAt(address)); }
  void ForEachRow(ModuleRange range, RowVisitor visit) const;

 private:
  // For each byte: (index of the rule + kFirstRule) * 2, plus kStart for an instruction's first.
  using Cell = uint32_t;
  using Page = std::array<Cell, kPageBytes>;
  static constexpr Cell kStart = 1;
  static constexpr Cell kNoRule = 1;
  static constexpr Cell kFirstRule = 2;

  Cell CellAt(ModuleAddress address) const;
  const Rule* RuleOf(Cell cell) const {
    return cell / 2 >= kFirstRule ? &rules_[cell / 2 - kFirstRule] : nullptr;
  }

  absl::flat_hash_map<uint64_t, std::unique_ptr<Page>> pages_;
  std::deque<Rule> rules_;
  absl::flat_hash_map<Rule, Cell> indexes_;
  Cell last_index_ = 0;
};

}  // namespace cairn::code
