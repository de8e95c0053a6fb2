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

}  // namespace

// The rows of some pages, before they have a place in the tables.
struct FastTables::CompiledChunk {
  struct Row {
    uint32_t offset;
    uint32_t rule;  // An index into `rules`, plus one. Zero hands over.
  };

  ModuleAddress start;
  std::vector<cairn_fast_rule> rules;
  std::vector<Row> rows;
  std::vector<uint32_t> row_counts;  // By page.
};

uint32_t FastTables::NextSerial() { return ++serial_ != 0 ? serial_ : ++serial_; }

bool FastTables::HasSpace(uint32_t generation) const {
  const std::lock_guard lock(mutex_);
  const cairn_fast_space& space = tables_.spaces[generation % CAIRN_FAST_SPACES];
  return space.serial != 0 && space.generation == generation;
}

FastTables::Usage FastTables::usage() const {
  const std::lock_guard lock(mutex_);
  Usage usage;
  for (const auto& [rules, module] : modules_) {
    usage.pages += module.page_count();
    for (const auto& [first, count] : module.rows) usage.rows += count;
  }
  return usage;
}

void FastTables::Reset() {
  for (cairn_fast_space& space : tables_.spaces) Release(space.serial, 0);
  for (const auto& [rules, module] : modules_)
    std::fill_n(&tables_.pages[module.first_page], module.page_count(), 0);
  modules_.clear();
  rule_indexes_.clear();
  published_.clear();
  free_pages_ = FreeRanges(CAIRN_FAST_PAGES);
  free_rows_ = FreeRanges(CAIRN_FAST_ROWS);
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
  const std::optional<uint32_t> first_page = free_pages_.Take(module.page_count());
  if (!first_page) return nullptr;
  module.first_page = *first_page;
  module.published.resize((module.extent.size() + kChunkBytes - 1) / kChunkBytes);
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
    if (is_new && (all_pages += extent.size() / kPageBytes) > CAIRN_FAST_PAGES) {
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

void FastTables::Withdraw(const Published& published) {
  cairn_fast_space& space = tables_.spaces[published.generation % CAIRN_FAST_SPACES];
  if (space.first_mapping == published.position % CAIRN_FAST_MAPPINGS) Release(space.serial, 0);
}

void FastTables::Retire(uint32_t generation) {
  const std::lock_guard lock(mutex_);
  std::atomic_ref(tables_.notes[generation % CAIRN_FAST_SPACES].retired).store(generation);
  cairn_fast_space& space = tables_.spaces[generation % CAIRN_FAST_SPACES];
  if (space.generation == generation) Release(space.serial, 0);
}

void FastTables::PublishSpace(uint32_t generation, std::span<const MappedModule> mappings,
                              std::vector<ProcessRange> generated) {
  JoinDownTo(CAIRN_FAST_GENERATED_RANGES, generated);
  generated.resize(CAIRN_FAST_GENERATED_RANGES);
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
  for (size_t i = 0; i < generated.size(); ++i)
    notes.generated[i] = {generated[i].start.value, generated[i].size()};
  Release(space.serial, NextSerial());
}

void FastTables::Forget(const ModuleRules& rules) {
  const std::lock_guard lock(mutex_);
  const auto entry = modules_.extract(&rules);
  if (!entry) return;
  const Module& module = entry.mapped();
  std::erase_if(published_, [&](const Published& space) {
    for (uint64_t at = space.position; at < space.position + space.mapping_count; ++at) {
      const uint32_t page = tables_.mappings[at % CAIRN_FAST_MAPPINGS].first_page;
      if (page - module.first_page >= module.page_count()) continue;
      Withdraw(space);
      return true;
    }
    return false;
  });
  std::fill_n(&tables_.pages[module.first_page], module.page_count(), 0);
  free_pages_.GiveBack(module.first_page, module.page_count());
  for (const auto& [first, count] : module.rows) free_rows_.GiveBack(first, count);
}

FastTables::CompiledChunk FastTables::Compile(ModuleRules& rules, ModuleRange chunk) {
  CompiledChunk compiled{chunk.start};
  absl::flat_hash_map<RuleBits, uint32_t> numbers;
  const auto number_of = [&](const Rule& rule) -> uint32_t {
    const std::optional<cairn_fast_rule> compact = Compact(rule, rules.architecture());
    if (!compact) return 0;
    const auto [entry, added] =
        numbers.try_emplace(std::bit_cast<RuleBits>(*compact), numbers.size() + 1);
    if (added) compiled.rules.push_back(*compact);
    return entry->second;
  };
  std::vector<uint32_t> rule_of_byte(chunk.size());
  rules.ForEachRow(chunk, [&](ModuleRange row, const Rule& rule) {
    row = row.Within(chunk);
    if (!row.empty())
      std::fill_n(&rule_of_byte[row.start - chunk.start], row.size(), number_of(rule));
  });
  for (size_t page = 0; page < chunk.size(); page += kPageBytes) {
    uint32_t count = 0;
    for (uint32_t offset = 0; offset < kPageBytes && count < kMaxRowsInPage; ++offset) {
      const uint32_t rule = rule_of_byte[page + offset];
      if (offset > 0 && rule == rule_of_byte[page + offset - 1]) continue;
      // The last row that fits hands over the rest of the page.
      compiled.rows.push_back({offset, ++count == kMaxRowsInPage ? 0 : rule});
    }
    compiled.row_counts.push_back(count);
  }
  return compiled;
}

// Zero, which hands over, if the table is full.
uint32_t FastTables::IndexOf(const cairn_fast_rule& rule) {
  const auto bits = std::bit_cast<RuleBits>(rule);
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
  const auto first_row = module != nullptr ? free_rows_.Take(chunk.rows.size()) : std::nullopt;
  if (!first_row) return false;
  module->rows.emplace_back(*first_row, chunk.rows.size());
  std::vector<uint32_t> indexes = {0};
  for (const cairn_fast_rule& rule : chunk.rules) indexes.push_back(IndexOf(rule));
  uint32_t row = *first_row;
  for (const auto [offset, rule] : chunk.rows)
    tables_.rows[row++] = indexes[rule] << CAIRN_FAST_PAGE_BITS | offset;

  const uint64_t offset = chunk.start - module->extent.start;
  uint32_t page = module->first_page + offset / kPageBytes;
  row = *first_row;
  for (const uint32_t count : chunk.row_counts) {
    Release(tables_.pages[page++], row << CAIRN_FAST_ROW_COUNT_BITS | count);
    row += count;
  }
  module->published[offset / kChunkBytes] = rules.additions() + 1;
  module->corrections = rules.corrections();
  return true;
}

void FastTables::PublishCode(ModuleRules& rules, ModuleAddress address) {
  const ModuleRange extent = ExtentOf(rules);
  if (!extent.Contains(address)) return;
  const uint64_t index = (address - extent.start) / kChunkBytes;
  uint32_t published = 0;
  if (const std::lock_guard lock(mutex_); modules_.contains(&rules)) {
    Module& module = modules_.at(&rules);
    if (std::exchange(module.corrections, rules.corrections()) != rules.corrections())
      Retract(module);
    published = module.published[index];
  }
  if (published == rules.additions() + 1) return;
  if (published != 0 && rules.TableFunctionAt(address)) return;

  const ModuleAddress start = extent.start + index * kChunkBytes;
  const CompiledChunk chunk =
      Compile(rules, ModuleRange{start, start + kChunkBytes}.Within(extent));
  const std::lock_guard lock(mutex_);
  if (Write(rules, chunk)) return;
  Reset();
  Write(rules, chunk);
}

// Walkers cache rules under their space's serial, so every space gets a new one.
void FastTables::Retract(Module& module) {
  if (std::ranges::all_of(module.published, std::logical_not())) return;
  std::fill_n(&tables_.pages[module.first_page], module.page_count(), 0);
  module.published.assign(module.published.size(), 0);
  for (cairn_fast_space& space : tables_.spaces) {
    if (space.serial != 0) Release(space.serial, NextSerial());
  }
  for (const auto& [first, count] : std::exchange(module.rows, {}))
    free_rows_.GiveBack(first, count);
}

}  // namespace cairn
