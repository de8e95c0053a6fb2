#include "unwind/fast/fast_tables.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "unwind/fast/compact_rule.h"

namespace cairn {
namespace {

constexpr uint32_t kMaxRowsInPage = (1 << CAIRN_FAST_ROW_COUNT_BITS) - 1;
constexpr uint32_t kMaxPagesInModule = CAIRN_FAST_PAGES / 4;
constexpr size_t kMaxMappingsInSpace = CAIRN_FAST_MAPPINGS / 8;

// Everything written before is visible to a walker that sees this word.
void Release(uint32_t& word, uint32_t value) { std::atomic_ref(word).store(value); }

}  // namespace

uint32_t FastTables::NextSerial() { return ++serial_ != 0 ? serial_ : ++serial_; }

bool FastTables::HasSpace(uint32_t generation) const {
  const cairn_fast_space& space = tables_.spaces[generation % CAIRN_FAST_SPACES];
  return space.serial != 0 && space.generation == generation;
}

void FastTables::ResetIfFull() {
  constexpr uint32_t kRowsInChunk = kChunkBytes / kPageBytes * kMaxRowsInPage;
  if (next_page_ + kMaxPagesInModule <= CAIRN_FAST_PAGES &&
      next_row_ + kRowsInChunk <= CAIRN_FAST_ROWS && rule_indexes_.size() + 1 < CAIRN_FAST_RULES) {
    return;
  }
  for (cairn_fast_space& space : tables_.spaces) Release(space.serial, 0);
  std::fill_n(tables_.pages, next_page_, 0);
  modules_.clear();
  rule_indexes_.clear();
  next_page_ = next_row_ = 0;
}

void FastTables::InvalidateCaches() {
  for (cairn_fast_space& space : tables_.spaces) {
    if (space.serial != 0) Release(space.serial, NextSerial());
  }
}

FastTables::Module* FastTables::Find(ModuleRules& rules) {
  if (const auto found = modules_.find(&rules); found != modules_.end()) return &found->second;
  const ModuleRange code = rules.image().CodeExtent();
  const ModuleAddress start = code.start - code.start.value % kPageBytes;
  const uint64_t pages = (code.end - start + kPageBytes - 1) / kPageBytes;
  if (pages > kMaxPagesInModule || next_page_ + pages > CAIRN_FAST_PAGES) return nullptr;
  Module& module = modules_[&rules];
  module.extent = {start, start + pages * kPageBytes};
  module.first_page = next_page_;
  module.published.resize((module.extent.size() + kChunkBytes - 1) / kChunkBytes);
  next_page_ += pages;
  return &module;
}

void FastTables::PublishSpace(uint32_t generation, std::span<const MappedModule> mappings) {
  ResetIfFull();
  std::vector<cairn_fast_mapping> entries;
  for (const MappedModule& mapping : mappings) {
    const Module* module = Find(*mapping.rules);
    if (module == nullptr || entries.size() == kMaxMappingsInSpace) continue;
    const ModuleRange mapped{mapping.module_start, mapping.module_start + mapping.range.size()};
    const ModuleRange code = mapped.Within(module->extent);
    if (code.empty() || mapped.start.value % kPageBytes != 0) continue;
    entries.push_back({(mapping.range.start + (code.start - mapped.start)).value,
                       static_cast<uint32_t>(code.size() / kPageBytes),
                       static_cast<uint32_t>(module->first_page +
                                             (code.start - module->extent.start) / kPageBytes)});
  }
  if (entries.empty()) return;

  // Mappings are kept in a ring, so the oldest spaces make room.
  while (!published_.empty() &&
         published_.front().position + CAIRN_FAST_MAPPINGS < next_mapping_ + entries.size()) {
    const Published oldest = published_.front();
    published_.pop_front();
    cairn_fast_space& space = tables_.spaces[oldest.generation % CAIRN_FAST_SPACES];
    if (space.first_mapping == oldest.position % CAIRN_FAST_MAPPINGS) Release(space.serial, 0);
  }
  cairn_fast_space& space = tables_.spaces[generation % CAIRN_FAST_SPACES];
  Release(space.serial, 0);
  published_.push_back({generation, next_mapping_});
  space.generation = generation;
  space.first_mapping = next_mapping_ % CAIRN_FAST_MAPPINGS;
  space.mapping_count = entries.size();
  for (const cairn_fast_mapping& entry : entries) {
    tables_.mappings[next_mapping_++ % CAIRN_FAST_MAPPINGS] = entry;
  }
  Release(space.serial, NextSerial());
}

// Rule zero hands over.
uint16_t FastTables::IndexOf(const Rule& rule, const Architecture& architecture) {
  const std::optional<cairn_fast_rule> compact = Compact(rule, architecture);
  if (!compact) return 0;
  const auto bits = std::bit_cast<RuleBits>(*compact);
  if (const auto found = rule_indexes_.find(bits); found != rule_indexes_.end()) {
    return found->second;
  }
  const size_t index = rule_indexes_.size() + 1;
  if (index == CAIRN_FAST_RULES) return 0;
  tables_.rules[index] = *compact;
  return rule_indexes_[bits] = index;
}

void FastTables::PublishPage(uint32_t page, std::span<const uint16_t> rule_of_byte) {
  const uint32_t first = next_row_;
  for (uint32_t offset = 0; offset < kPageBytes; ++offset) {
    if (offset > 0 && rule_of_byte[offset] == rule_of_byte[offset - 1]) continue;
    const bool last = next_row_ - first + 1 == kMaxRowsInPage;
    tables_.rows[next_row_++] = (last ? 0 : rule_of_byte[offset] << CAIRN_FAST_PAGE_BITS) | offset;
    if (last) break;
  }
  Release(tables_.pages[page], first << CAIRN_FAST_ROW_COUNT_BITS | (next_row_ - first));
}

void FastTables::PublishCode(ModuleRules& rules, ModuleAddress address) {
  ResetIfFull();
  Module* module = Find(rules);
  if (module == nullptr || !module->extent.Contains(address)) return;
  const uint64_t index = (address - module->extent.start) / kChunkBytes;
  if (std::exchange(module->corrections, rules.corrections()) != rules.corrections())
    Retract(*module);
  if (module->published[index] == rules.additions() + 1) return;
  if (module->published[index] != 0 && rules.TableFunctionAt(address)) return;

  const ModuleAddress start = module->extent.start + index * kChunkBytes;
  const ModuleRange chunk = ModuleRange{start, start + kChunkBytes}.Within(module->extent);
  std::vector<uint16_t> rule_of_byte(kChunkBytes);
  rules.ForEachRow(chunk, [&](ModuleRange row, const Rule& rule) {
    row = row.Within(chunk);
    if (row.empty()) return;
    std::fill_n(&rule_of_byte[row.start - start], row.size(), IndexOf(rule, rules.architecture()));
  });
  module->published[index] = rules.additions() + 1;
  module->corrections = rules.corrections();
  for (uint64_t offset = 0; offset < chunk.size(); offset += kPageBytes) {
    PublishPage(module->first_page + (start + offset - module->extent.start) / kPageBytes,
                std::span(rule_of_byte).subspan(offset, kPageBytes));
  }
}

void FastTables::Retract(Module& module) {
  std::fill_n(&tables_.pages[module.first_page], module.extent.size() / kPageBytes, 0);
  module.published.assign(module.published.size(), 0);
  InvalidateCaches();
}

}  // namespace cairn
