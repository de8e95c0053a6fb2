#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "unwind/fast/compact_rule.h"
#include "unwind/fast/free_ranges.h"
#include "unwind/module/module_rules.h"

namespace cairn {

// Writes the tables that fast walkers read, while they read them. Any thread may call it.
//
// A walk counts only if its space has the same serial at its end as at its start. So before any
// entry is used for something else, each space that leads to it loses its serial. When a table
// fills up, all of them start afresh, and hand-overs fill them again.
class FastTables {
 public:
  struct MappedModule {
    ProcessRange range;
    ModuleAddress module_start;
    const ModuleRules* rules = nullptr;  // Only its image is read, so another thread may use it.
  };
  struct Generated {
    std::vector<ProcessRange> ranges;
    // If V8 generates the code: the mappings of all binaries, which may lie between its ranges.
    std::optional<std::vector<ProcessRange>> beside_v8;
  };
  struct Usage {
    size_t pages = 0;
    size_t rows = 0;

    bool operator==(const Usage&) const = default;
  };

  // The memory starts as zeros.
  explicit FastTables(cairn_fast_tables& tables, uint32_t entry_count = CAIRN_FAST_ENTRIES)
      : tables_(tables), entry_count_(entry_count) {}

  bool HasSpace(uint32_t generation) const;
  // The lists are in address order.
  void PublishSpace(uint32_t generation, std::span<const MappedModule> mappings,
                    Generated generated = {});
  // Takes the space away, and asks the processes that have this generation to take a new one.
  void Retire(uint32_t generation);
  // Publishes the rules for the code around `address`, unless they are up to date. The first
  // call for a module adds the chunks that it has kept. If a rule of the
  // module was corrected, all of them are taken back first. The caller must be the only user of the
  // rules. Other callers do not wait while they are compiled.
  void PublishCode(ModuleRules& rules, ModuleAddress address);
  // Frees the module's entries. It must be called before its rules are destroyed, unless nothing
  // is published afterwards.
  void Forget(const ModuleRules& rules);
  Usage usage() const;

 private:
  static constexpr uint64_t kChunkBytes = 32 << 10;

  struct Module {
    ModuleRange extent;  // Whole pages.
    uint32_t first_page = 0;
    // By page: one more than ModuleRules::AdditionsToPage when it was published, or zero.
    std::vector<uint32_t> published;
    size_t revision = 0;
    // First row and count. Those of a page that was published again stay, since a walk may be
    // reading them.
    std::vector<std::pair<uint32_t, uint32_t>> rows;

    uint32_t page_count() const { return extent.size() / kPageBytes; }
  };
  struct Published {
    uint32_t generation;
    uint32_t mapping_count;
    uint64_t position;  // Of its first mapping, counting all that were ever written.
  };

  static ModuleRange ExtentOf(const ModuleRules& rules);
  void PublishKept(ModuleRules& rules);

  // These need the lock, and fail if there is no room.
  Module* FindOrAdd(const ModuleRules& rules);
  std::optional<std::vector<cairn_fast_mapping>> EntriesOf(std::span<const MappedModule> mappings);
  bool Write(const ModuleRules& rules, const CompiledChunk& chunk);

  // These need the lock too.
  uint32_t IndexOf(const cairn_fast_rule& rule);
  bool IsInPlace(const Published& published) const;
  void Withdraw(const Published& published);
  void Retract(Module& module);
  void FreeRows(Module& module);
  void Reset();
  uint32_t NextSerial();

  cairn_fast_tables& tables_;
  const uint32_t entry_count_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<const ModuleRules*, Module> modules_;
  absl::flat_hash_map<CompactRuleBits, uint16_t> rule_indexes_;
  std::deque<Published> published_;
  uint64_t next_mapping_ = 0;
  FreeRanges free_entries_{entry_count_};
  uint32_t serial_ = 0;
  size_t rows_in_use_ = 0;
  absl::flat_hash_set<const ModuleRules*> met_;
};

}  // namespace cairn
