#include "unwind/excerpts/excerpt.h"

#include <absl/container/btree_map.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "unwind/code/code_source.h"
#include "unwind/fast/compact_rule.h"
#include "unwind/walk/full_walker.h"

namespace cairn {
namespace {

// A call is decoded backwards from its return address.
constexpr uint64_t kBytesBeforeExcerpt = 16;
// That code has no rule cannot be pinned to any of its bytes, so this many must stay as they are.
constexpr uint64_t kBytesAfterGuess = 448;

// The instructions that can follow `start` while the register stays as it is. It goes past no
// call, since one that never returns may be followed by another function.
std::vector<ModuleRange> WithSameRegister(const ModuleRules& rules, Register base,
                                          ModuleAddress start, ModuleRange limit) {
  const Architecture& architecture = rules.architecture();
  absl::btree_map<ModuleAddress, ModuleAddress> end_by_start;
  for (std::vector pending = {start}; !pending.empty();) {
    const ModuleAddress at = pending.back();
    pending.pop_back();
    const auto instruction = limit.Contains(at) && !end_by_start.contains(at)
                                 ? architecture.DecodeAt(rules.image(), at)
                                 : std::nullopt;
    if (!instruction || instruction->range.end > limit.end) continue;
    end_by_start[at] = instruction->range.end;
    if (instruction->Writes(base) || instruction->IsCall()) continue;
    if (instruction->FallsThrough()) pending.push_back(instruction->range.end);
    if (instruction->JumpsDirectly()) pending.push_back(instruction->target);
  }
  std::vector<ModuleRange> runs;
  for (const auto& [from, to] : end_by_start) {
    if (runs.empty() || runs.back().end < from) runs.push_back({from, to});
    runs.back().end = std::max(runs.back().end, to);
  }
  return runs;
}

// The same rule, but with the caller's stack pointer from where the frame keeps it.
Rule WithKeptStackPointer(Rule rule, const Architecture& architecture) {
  const Register fp = architecture.fp;
  if (rule.cfa != architecture.frame_pointer_rule.cfa || !architecture.HasFrameRecord(rule))
    return rule;
  const FrameSource source = rule.source;
  rule = architecture.frame_pointer_rule;
  rule.cfa = Formula::Load(fp, rule.cfa.offset + kKeptStackPointerSlot);
  rule.return_address = Formula::Load(fp, sizeof(uint64_t));
  rule.Save(fp, Formula::Load(fp, 0));
  rule.source = source;
  return rule;
}

}  // namespace

std::optional<Excerpt> MakeExcerpt(ModuleRules& fresh_rules, const GeneratedStep& step) {
  const Architecture& architecture = fresh_rules.architecture();
  const ModuleAddress inside = step.point.inside();
  const Rule* own = fresh_rules.RuleAt(step.point);
  const bool is_ruleless = step.was_guess || (step.usual_rule != nullptr &&
                                              (own == nullptr || own->cfa != step.usual_rule->cfa));
  if (step.was_guess ? own != nullptr : !is_ruleless && (own == nullptr || own->IsRoot()))
    return std::nullopt;

  Excerpt excerpt;
  const auto add_row = [&](ModuleRange range, const Rule& rule) {
    std::optional<cairn_fast_rule> compact = Compact(
        step.kept_callers_sp ? WithKeptStackPointer(rule, architecture) : rule, architecture);
    if (!compact) return;
    if (step.was_guess) compact->flags |= CAIRN_FAST_GUESS;
    excerpt.rows.push_back({range, *compact});
  };
  const ModuleRange code = fresh_rules.image().CodeExtent();
  ModuleRange grounds = fresh_rules.DerivedRules().rows().extent();
  if (!is_ruleless) {
    fresh_rules.DerivedRules().ForEachRow(grounds, add_row);
  } else {
    grounds = ModuleRange{inside, inside + kBytesAfterGuess}.Within(code);
    const Rule& rule = step.was_guess ? architecture.frame_pointer_rule : *step.usual_rule;
    // A return address need follow no call, so only its last byte is known to be this frame's.
    const auto runs = step.point.is_return
                          ? std::vector<ModuleRange>{{inside, step.point.pc}}
                          : WithSameRegister(fresh_rules, rule.cfa.base, inside, grounds);
    for (const ModuleRange run : runs) add_row(run, rule);
  }
  const auto has_point = [&](const Excerpt::Row& row) { return row.range.Contains(inside); };
  if (std::ranges::none_of(excerpt.rows, has_point)) return std::nullopt;

  excerpt.start = grounds.start - std::min(kBytesBeforeExcerpt, grounds.start - code.start);
  const Bytes bytes = fresh_rules.image().CodeAt(excerpt.start);
  const uint64_t size = grounds.end - excerpt.start;
  if (size > std::min<uint64_t>(bytes.size(), CAIRN_EXCERPT_MOST_BYTES)) return std::nullopt;
  excerpt.bytes.assign(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(size));
  return excerpt;
}

uint64_t ExcerptChecksum(ModuleAddress start, Bytes bytes) {
  __u64 checksum = start.value;
  while (!bytes.empty()) {
    std::array<__u64, CAIRN_EXCERPT_GROUP_WORDS> group{};
    const size_t size = std::min(sizeof group, bytes.size());
    std::memcpy(group.data(), bytes.data(), size);
    checksum = cairn_excerpt_add_group(checksum, group.data());
    bytes = bytes.subspan(size);
  }
  return checksum;
}

}  // namespace cairn
