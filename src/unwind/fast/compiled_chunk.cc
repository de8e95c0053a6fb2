#include "unwind/fast/compiled_chunk.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>

#include "unwind/fast/compact_rule.h"
#include "unwind/module/module_rules.h"

namespace cairn {

CompiledChunk CompiledChunk::Of(ModuleRules& rules, ModuleRange range) {
  CompiledChunk compiled{range.start};
  absl::flat_hash_map<CompactRuleBits, uint32_t> numbers;
  const auto number_of = [&](const std::optional<cairn_fast_rule>& compact) -> uint32_t {
    if (!compact) return 0;
    const auto [entry, added] =
        numbers.try_emplace(std::bit_cast<CompactRuleBits>(*compact), numbers.size() + 1);
    if (added) compiled.rules.push_back(*compact);
    return entry->second;
  };
  std::vector<uint32_t> rule_of_byte(range.size());
  rules.ForEachRow(range, [&](ModuleRange row, const Rule& rule) {
    row = row.Within(range);
    if (row.empty()) return;
    std::fill_n(&rule_of_byte[row.start - range.start], row.size(),
                number_of(Compact(rule, rules.architecture())));
  });
  for (const ModuleAddress start : rules.calls().FiberStartsAfter(range))
    rule_of_byte[start - 1 - range.start] = number_of({{.kind = CAIRN_FAST_BEFORE_FIBER}});
  for (auto page = rule_of_byte.begin(); page != rule_of_byte.end(); page += kPageBytes) {
    uint32_t count = 0;
    for (auto row = page; row != page + kPageBytes && count < kMaxRowsInPage;) {
      const uint32_t rule = *row;
      // The last row that fits hands over the rest of the page.
      compiled.rows.push_back((++count == kMaxRowsInPage ? 0 : rule) << CAIRN_FAST_PAGE_BITS |
                              (row - page));
      row = std::find_if(row, page + kPageBytes, [&](uint32_t other) { return other != rule; });
    }
    compiled.row_counts.push_back(count);
  }
  return compiled;
}

}  // namespace cairn
