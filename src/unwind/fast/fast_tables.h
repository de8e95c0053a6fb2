#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>
#include <span>
#include <vector>

#include "unwind/fast/fast_format.h"
#include "unwind/module/module_rules.h"

namespace cairn {

// Writes the tables that fast walkers read, while they read them. One thread writes.
// When a table fills up, all of them start afresh, and hand-overs fill them again.
class FastTables {
 public:
  struct MappedModule {
    ProcessRange range;
    ModuleAddress module_start;
    ModuleRules* rules = nullptr;
  };

  // The memory starts as zeros.
  explicit FastTables(cairn_fast_tables& tables) : tables_(tables) {}

  bool HasSpace(uint32_t generation) const;
  // The mappings are in address order.
  void PublishSpace(uint32_t generation, std::span<const MappedModule> mappings);
  // Publishes the rules for the code around `address`, unless they are up to date. If a rule of the
  // module was corrected, all of them are taken back first.
  void PublishCode(ModuleRules& rules, ModuleAddress address);

 private:
  static constexpr uint64_t kChunkBytes = 32 << 10;

  struct Module {
    ModuleRange extent;  // Whole pages.
    uint32_t first_page = 0;
    // By chunk: one more than ModuleRules::additions when it was published, or zero.
    std::vector<uint32_t> published;
    size_t corrections = 0;
  };
  struct Published {
    uint32_t generation;
    uint64_t position;  // Of its first mapping, counting all that were ever written.
  };
  using RuleBits = std::array<uint32_t, sizeof(cairn_fast_rule) / sizeof(uint32_t)>;

  Module* Find(ModuleRules& rules);
  uint16_t IndexOf(const Rule& rule, const Architecture& architecture);
  void PublishPage(uint32_t page, std::span<const uint16_t> rule_of_byte);
  void Retract(Module& module);
  void ResetIfFull();
  void InvalidateCaches();
  uint32_t NextSerial();

  cairn_fast_tables& tables_;
  absl::flat_hash_map<ModuleRules*, Module> modules_;
  absl::flat_hash_map<RuleBits, uint16_t> rule_indexes_;
  std::deque<Published> published_;
  uint64_t next_mapping_ = 0;
  uint32_t next_page_ = 0;
  uint32_t next_row_ = 0;
  uint32_t serial_ = 0;
};

}  // namespace cairn
