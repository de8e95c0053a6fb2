#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>

#include "base/clock.h"
#include "unwind/excerpts/excerpt.h"
#include "unwind/fast/compact_rule.h"
#include "unwind/fast/free_ranges.h"

namespace cairn {

// Writes the tables of excerpts, while fast walkers read them. Any thread may call it. When they
// are full they start afresh, and hand-overs fill them again.
class ExcerptTables {
 public:
  struct Entry {
    cairn_excerpt excerpt;
    cairn_fast_rule rule;
  };
  struct Receipt {
    Nanoseconds valid_from = 0;
    uint64_t round = 0;  // How often the tables had started afresh.
  };

  // The memory starts as zeros.
  explicit ExcerptTables(cairn_excerpt_tables& tables) : tables_(tables) {}

  // What a walker would find, before it compares the code.
  std::optional<Entry> Find(uint32_t process, ModuleAddress address) const;
  // Its rows replace those that the process had there. Other rows stay.
  Receipt Publish(uint32_t process, const Excerpt& excerpt);

 private:
  using Row = cairn_excerpt_row;

  // All of these need the lock.
  std::span<const Row> RowsAt(uint32_t index) const;
  uint32_t IndexOfPage(uint64_t key) const;
  std::span<const Row> RowsOfPage(uint64_t key) const;
  uint16_t NumberOf(const cairn_fast_rule& rule);
  bool WritePage(uint64_t key, std::span<const Row> rows);
  bool WriteRows(uint32_t process, const Excerpt& excerpt, uint32_t number);
  void Reset();

  cairn_excerpt_tables& tables_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<CompactRuleBits, uint16_t> rule_numbers_;
  FreeRanges free_rows_{CAIRN_EXCERPT_ROWS};
  uint32_t excerpts_ = 0;
  size_t bytes_ = 0;
  uint64_t round_ = 0;
};

}  // namespace cairn
