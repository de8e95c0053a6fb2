#include "unwind/fast/fast_tables.h"

#include <algorithm>
#include <atomic>
#include <bit>

namespace cairn {
namespace {

constexpr uint32_t kMaxPagesInModule = 1 << 18;
constexpr size_t kMaxMappingsInSpace = CAIRN_FAST_MAPPINGS / 4;

// Everything written before is visible to a walker that sees this word, and a walker that sees
// anything written afterwards then sees this word too.
void Release(uint32_t& word, uint32_t value) {
  std::atomic_ref(word).store(value);
  std::atomic_thread_fence(std::memory_order_release);
}

// Joins the nearest neighbours, until so few are left.
void JoinDownTo(size_t most, std::vector<ProcessRange>& ranges) {
  if (ranges.size() <= most) return;
  std::vector<std::pair<uint64_t, size_t>> gaps;
  for (size_t i = 1; i < ranges.size(); ++i)
    gaps.emplace_back(ranges[i].start - ranges[i - 1].end, i);
  std::ranges::partial_sort(gaps, gaps.begin() + static_cast<ptrdiff_t>(most) - 1, std::greater());
  gaps.resize(most - 1);
  std::ranges::sort(gaps, {}, [](auto gap) { return gap.second; });
  std::vector<ProcessRange> joined = {{ranges.front().start, ranges.back().end}};
  for (const auto& [bytes, next] : gaps) {
    joined.back().end = ranges[next - 1].end;
    joined.push_back({ranges[next].start, ranges.back().end});
  }
  ranges = std::move(joined);
}

// Whether the walker can tell generated code from binaries throughout the range.
bool AreAllListed(std::span<const ProcessRange> binaries, ProcessRange range,
                  std::span<const cairn_fast_mapping> entries) {
  return std::ranges::all_of(binaries, [&](ProcessRange binary) {
    const auto is_its_entry = [&](const cairn_fast_mapping& entry) {
      return binary.Contains(ProcessAddress(entry.start));
    };
    return !binary.Overlaps(range) || std::ranges::any_of(entries, is_its_entry);
  });
}

}  // namespace

uint32_t FastTables::NextSerial() { return ++serial_ != 0 ? serial_ : ++serial_; }

bool FastTables::HasSpace(uint32_t generation) const {
  const std::lock_guard lock(mutex_);
  const cairn_fast_space& space = tables_.spaces[generation % CAIRN_FAST_SPACES];
  return space.serial != 0 && space.generation == generation;
}

FastTables::Usage FastTables::usage() const {
  const std::lock_guard lock(mutex_);
  Usage usage{.rows = rows_in_use_};
  for (const auto& [rules, module] : modules_) usage.pages += module.page_count();
  return usage;
}

void FastTables::Reset() {
  for (cairn_fast_space& space : tables_.spaces) Release(space.serial, 0);
  modules_.clear();
  rule_indexes_.clear();
  published_.clear();
  free_entries_ = FreeRanges(entry_count_);
  rows_in_use_ = 0;
}

// Empty if the module is too large for the tables.
ModuleRange FastTables::ExtentOf(const ModuleRules& rules) {
  const ModuleRange code = rules.image().CodeExtent();
  const ModuleAddress start = code.start - code.start.value % kPageBytes;
  if (code.empty() || code.end - start > kMaxPagesInModule * kPageBytes) return {};
  return {start, start + (code.end - start + kPageBytes - 1) / kPageBytes * kPageBytes};
}

FastTables::Module* FastTables::FindOrAdd(const ModuleRules& rules) {
  if (const auto found = modules_.find(&rules); found != modules_.end()) return &found->second;
  Module module{ExtentOf(rules)};
  const std::optional<uint32_t> first_page = free_entries_.Take(module.page_count());
  if (!first_page) return nullptr;
  module.first_page = *first_page;
  std::fill_n(&tables_.entries[module.first_page], module.page_count(), 0);
  module.published.resize(module.page_count());
  return &(modules_[&rules] = std::move(module));
}

std::optional<std::vector<cairn_fast_mapping>> FastTables::EntriesOf(
    std::span<const MappedModule> mappings) {
  std::vector<cairn_fast_mapping> entries;
  uint64_t all_pages = 0;
  for (const MappedModule& mapping : mappings) {
    const auto known = modules_.find(mapping.rules);
    const bool is_new = known == modules_.end();
    const ModuleRange extent = is_new ? ExtentOf(*mapping.rules) : known->second.extent;
    const ModuleRange mapped{mapping.module_start, mapping.module_start + mapping.range.size()};
    const ModuleRange code = mapped.Within(extent);
    if (code.empty() || mapped.start.value % kPageBytes != 0) continue;
    // What cannot fit even in empty tables is left to the full walker.
    if (is_new && (all_pages += extent.size() / kPageBytes) > entry_count_ / 2) {
      continue;
    }
    const Module* module = is_new ? FindOrAdd(*mapping.rules) : &known->second;
    if (module == nullptr) return std::nullopt;
    entries.push_back(
        {(mapping.range.start + (code.start - mapped.start)).value,
         static_cast<uint32_t>(code.size() / kPageBytes),
         static_cast<uint32_t>(module->first_page + (code.start - extent.start) / kPageBytes)});
    if (entries.size() == kMaxMappingsInSpace) break;
  }
  return entries;
}

// False once another space has taken its slot.
bool FastTables::IsInPlace(const Published& published) const {
  return tables_.spaces[published.generation % CAIRN_FAST_SPACES].first_mapping ==
         published.position % CAIRN_FAST_MAPPINGS;
}

void FastTables::Withdraw(const Published& published) {
  if (IsInPlace(published))
    Release(tables_.spaces[published.generation % CAIRN_FAST_SPACES].serial, 0);
}

void FastTables::Retire(uint32_t generation) {
  const std::lock_guard lock(mutex_);
  std::atomic_ref(tables_.notes[generation % CAIRN_FAST_SPACES].retired).store(generation);
  cairn_fast_space& space = tables_.spaces[generation % CAIRN_FAST_SPACES];
  if (space.generation == generation) Release(space.serial, 0);
}

void FastTables::PublishSpace(uint32_t generation, std::span<const MappedModule> mappings,
                              Generated generated) {
  JoinDownTo(CAIRN_FAST_GENERATED_RANGES, generated.ranges);
  generated.ranges.resize(CAIRN_FAST_GENERATED_RANGES);
  const std::lock_guard lock(mutex_);
  cairn_fast_notes& notes = tables_.notes[generation % CAIRN_FAST_SPACES];
  if (generation != 0 && notes.retired == generation) return;
  auto entries = EntriesOf(mappings);
  if (!entries) {
    Reset();
    entries = EntriesOf(mappings);
  }
  if (!entries || entries->empty()) return;

  // Mappings are kept in a ring, so the oldest spaces make room.
  for (; !published_.empty(); published_.pop_front()) {
    const Published& oldest = published_.front();
    if (oldest.position + CAIRN_FAST_MAPPINGS >= next_mapping_ + entries->size()) break;
    Withdraw(oldest);
  }
  cairn_fast_space& space = tables_.spaces[generation % CAIRN_FAST_SPACES];
  Release(space.serial, 0);
  published_.push_back({generation, static_cast<uint32_t>(entries->size()), next_mapping_});
  space.generation = generation;
  space.first_mapping = next_mapping_ % CAIRN_FAST_MAPPINGS;
  space.mapping_count = entries->size();
  for (const cairn_fast_mapping& entry : *entries) {
    tables_.mappings[next_mapping_++ % CAIRN_FAST_MAPPINGS] = entry;
  }
  notes.of_v8 = 0;
  for (size_t i = 0; i < generated.ranges.size(); ++i) {
    const ProcessRange range = generated.ranges[i];
    notes.generated[i] = {range.start.value, range.size()};
    if (generated.beside_v8 && AreAllListed(*generated.beside_v8, range, *entries))
      notes.of_v8 |= uint64_t{1} << i;
  }
  Release(space.serial, NextSerial());
}

void FastTables::Forget(const ModuleRules& rules) {
  const std::lock_guard lock(mutex_);
  met_.erase(&rules);
  const auto entry = modules_.extract(&rules);
  if (!entry) return;
  Module& module = entry.mapped();
  std::erase_if(published_, [&](const Published& space) {
    if (!IsInPlace(space)) return true;
    for (uint64_t at = space.position; at < space.position + space.mapping_count; ++at) {
      const uint32_t page = tables_.mappings[at % CAIRN_FAST_MAPPINGS].first_page;
      if (page - module.first_page >= module.page_count()) continue;
      Withdraw(space);
      return true;
    }
    return false;
  });
  free_entries_.GiveBack(module.first_page, module.page_count());
  FreeRows(module);
}

// Zero, which hands over, if the table is full.
uint32_t FastTables::IndexOf(const cairn_fast_rule& rule) {
  const auto bits = std::bit_cast<CompactRuleBits>(rule);
  if (const auto found = rule_indexes_.find(bits); found != rule_indexes_.end()) {
    return found->second;
  }
  const size_t index = rule_indexes_.size() + 1;
  if (index == CAIRN_FAST_RULES) return 0;
  tables_.rules[index] = rule;
  return rule_indexes_[bits] = index;
}

bool FastTables::Write(const ModuleRules& rules, const CompiledChunk& chunk) {
  Module* module = rule_indexes_.size() + 1 < CAIRN_FAST_RULES ? FindOrAdd(rules) : nullptr;
  const auto first_row = module != nullptr ? free_entries_.Take(chunk.rows.size()) : std::nullopt;
  if (!first_row) return false;
  module->rows.emplace_back(*first_row, chunk.rows.size());
  std::vector<uint32_t> indexes = {0};
  for (const cairn_fast_rule& rule : chunk.rules) indexes.push_back(IndexOf(rule));
  uint32_t row = *first_row;
  for (const uint32_t own : chunk.rows) {
    tables_.entries[row++] =
        indexes[own >> CAIRN_FAST_PAGE_BITS] << CAIRN_FAST_PAGE_BITS | own % kPageBytes;
  }
  rows_in_use_ += chunk.rows.size();

  row = *first_row;
  ModuleAddress address = chunk.start;
  for (const uint32_t count : chunk.row_counts) {
    const uint64_t page = (address - module->extent.start) / kPageBytes;
    Release(tables_.entries[module->first_page + page], row << CAIRN_FAST_ROW_COUNT_BITS | count);
    module->published[page] = rules.AdditionsToPage(address) + 1;
    row += count;
    address = address + kPageBytes;
  }
  module->revision = rules.revision();
  return true;
}

// These may never be needed, so they leave half of the tables to those that are.
void FastTables::PublishKept(ModuleRules& rules) {
  const std::lock_guard lock(mutex_);
  if (!met_.insert(&rules).second) return;
  const ModuleRange extent = ExtentOf(rules);
  for (const auto& [start, chunk] : rules.kept().chunks) {
    if (chunk.range().Within(extent) != chunk.range() || !rules.HasOnlyOwnTables(chunk.range()))
      continue;
    if (rows_in_use_ > entry_count_ / 2 || !Write(rules, chunk)) return;
  }
}

void FastTables::PublishCode(ModuleRules& rules, ModuleAddress address) {
  const ModuleRange extent = ExtentOf(rules);
  if (!extent.Contains(address)) return;
  PublishKept(rules);
  const uint64_t offset = address - extent.start;
  uint32_t published = 0;
  if (const std::lock_guard lock(mutex_); modules_.contains(&rules)) {
    Module& module = modules_.at(&rules);
    if (std::exchange(module.revision, rules.revision()) != rules.revision()) Retract(module);
    published = module.published[offset / kPageBytes];
  }
  if (published == rules.AdditionsToPage(address) + 1) return;
  // A table has the rules of the pages around it too, whereas code is analysed as it is met.
  const bool has_table = rules.TableFunctionAt(address).has_value();
  if (published != 0 && has_table) return;

  // A small module's rows are audited first, which takes longer than a hand-over for each page.
  const bool is_at_hand = has_table || (published == 0 && rules.kept().derived.Covers(address));
  const uint64_t bytes = is_at_hand && !rules.AuditsAllRows() ? kChunkBytes : kPageBytes;
  const ModuleAddress start = extent.start + offset / bytes * bytes;
  const ModuleRange range = ModuleRange{start, start + bytes}.Within(extent);
  const CompiledChunk chunk = CompiledChunk::Of(rules, range);
  if (has_table && rules.HasOnlyOwnTables(range)) rules.kept().Keep(chunk);
  const std::lock_guard lock(mutex_);
  if (Write(rules, chunk)) return;
  Reset();
  Write(rules, chunk);
}

// Walkers cache rules under their space's serial, so every space gets a new one.
void FastTables::Retract(Module& module) {
  if (std::ranges::all_of(module.published, std::logical_not())) return;
  std::fill_n(&tables_.entries[module.first_page], module.page_count(), 0);
  module.published.assign(module.published.size(), 0);
  for (cairn_fast_space& space : tables_.spaces) {
    if (space.serial != 0) Release(space.serial, NextSerial());
  }
  FreeRows(module);
}

void FastTables::FreeRows(Module& module) {
  for (const auto& [first, count] : std::exchange(module.rows, {})) {
    free_entries_.GiveBack(first, count);
    rows_in_use_ -= count;
  }
}

}  // namespace cairn
