#pragma once

#include <vector>

#include "base/address.h"
#include "unwind/fast/fast_format.h"

namespace cairn {

class ModuleRules;

inline constexpr uint32_t kMaxRowsInPage = (1 << CAIRN_FAST_ROW_COUNT_BITS) - 1;

// The rows of some pages, before they have a place in the fast walker's tables.
struct CompiledChunk {
  // The range is whole pages.
  static CompiledChunk Of(ModuleRules& rules, ModuleRange range);

  ModuleRange range() const { return {start, start + row_counts.size() * kPageBytes}; }

  ModuleAddress start;
  std::vector<cairn_fast_rule> rules;
  // As in the tables, but a rule is an index into `rules`, plus one. Zero hands over.
  std::vector<uint32_t> rows;
  std::vector<uint32_t> row_counts;  // By page.
};

}  // namespace cairn
