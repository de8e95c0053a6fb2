// How CodeSource finds the functions of simple_function.h around an address.
#include <algorithm>

#include "unwind/code/code_source.h"

namespace cairn::code {
namespace {

// A function that a sweep found may have a switch and keep no frame pointer.
bool SetsUpFrame(ModuleRange function, const DerivedRows& rows, const Architecture& architecture) {
  constexpr uint64_t kMostBytesToFrame = 256;
  const Formula bare = RuleOfPhase(FramePhase::kBare, architecture).cfa;
  const Formula pushed = RuleOfPhase(FramePhase::kPushed, architecture).cfa;
  for (uint64_t offset = 0; offset < std::min(kMostBytesToFrame, function.size()); ++offset) {
    const Rule* rule = rows.RuleAt(function.start + offset);
    if (rule == nullptr) continue;
    if (rule->cfa == architecture.frame_pointer_rule.cfa) return true;
    if (rule->cfa != bare && rule->cfa != pushed) return false;
  }
  return false;
}

}  // namespace

void CodeSource::KeepSimple(const SimpleFunction& function) {
  for (const auto& [range, phase] : function.runs)
    rows_.SetRun(range, RuleOfPhase(phase, code_.architecture()));
}

void CodeSource::TrySimpleEntry(ModuleAddress entry, ModuleRange gap) {
  if (rows_.Covers(entry) || !tried_entries_.insert(entry).second) return;
  const auto function =
      FollowSimpleFunction(code_, entry, {entry, gap.end}, FramePhase::kBare, rows_);
  const bool is_sure = code_.architecture().EntryAt(code_.image(), entry) == EntryHint::kSure;
  if (!function || !(function->has_exit || is_sure)) return;
  KeepSimple(*function);
  functions_.try_emplace(entry, Function{.end = function->end,
                                         .surely_code = true,
                                         .has_computed_jump = function->has_switch});
}

// Only a table leads to the cases of a switch, and only an exception to a landing pad. Such a block
// has a frame if it leads back into one, or lies among the cases of a function that has.
void CodeSource::TrySimpleBlock(ModuleAddress seed, ModuleRange gap) {
  constexpr uint64_t kMostBytesAfterFunction = 8 << 10;
  const auto block = FollowSimpleFunction(code_, seed, gap, FramePhase::kFramed, rows_);
  if (!block) return;
  auto owner = functions_.upper_bound(seed);
  const bool follows =
      owner != functions_.begin() && seed <= (--owner)->second.end + kMostBytesAfterFunction;
  const ModuleRange known = follows ? ModuleRange{owner->first, owner->second.end} : ModuleRange();
  const bool is_case =
      follows && owner->second.has_computed_jump &&
      SetsUpFrame(known, rows_, code_.architecture()) &&
      (known.Contains(seed) || (block->has_switch && code_.Decode(seed)->IsCall()));
  if (!is_case && block->joins.value == 0) return;
  KeepSimple(*block);
  const bool is_own =
      known.Contains(seed) || block->joins.value == 0 || known.Contains(block->joins);
  Function& function = is_own ? owner->second : functions_[seed];
  function.end = std::max(function.end, block->end);
}

// A sweep learns where each register is saved, is surer of where functions start, and does better
// on hand-made code. So a module gets nothing else unless its sweeps could take seconds.
bool CodeSource::IsTooLargeToSweep() {
  constexpr uint64_t kMostBytesToSweep = 4 << 20;
  if (!bytes_without_tables_) {
    bytes_without_tables_ = 0;
    for (const ModuleRange gap : GapsIn(code_.image().CodeExtent()))
      *bytes_without_tables_ += gap.size();
  }
  return bytes_without_tables_ > kMostBytesToSweep;
}

// Looks for the rule at `inside`, which lies in the instruction at `seed`.
void CodeSource::TrySimple(ModuleAddress seed, ModuleAddress inside) {
  constexpr uint64_t kLargestFunction = 64 << 10;
  constexpr uint64_t kMostBytesBeforePrologue = 256;
  constexpr int kMostEntries = 3;
  const Architecture& architecture = code_.architecture();
  const Image& image = code_.image();
  if (architecture.HasLinkRegister()) return;
  const std::vector<ModuleRange> gaps =
      GapsIn({inside - std::min(kLargestFunction, inside.value), inside + kLargestFunction});
  const auto gap =
      std::ranges::find_if(gaps, [&](ModuleRange one) { return one.Contains(inside); });
  if (gap == gaps.end() || gap->size() < kLargestFunction || !IsTooLargeToSweep()) return;

  std::optional<ModuleAddress> entry = architecture.LastEntryIn(image, {gap->start, inside + 1});
  for (int tried = 0; entry && tried < kMostEntries && !rows_.Covers(inside); ++tried) {
    const bool is_sure = architecture.EntryAt(image, *entry) == EntryHint::kSure;
    const auto earlier =
        is_sure ? std::nullopt : architecture.LastEntryIn(image, {gap->start, *entry});
    // The prologue may come only after the paths that need no frame.
    if (earlier && *entry - *earlier < kMostBytesBeforePrologue) TrySimpleEntry(*earlier, *gap);
    TrySimpleEntry(*entry, *gap);
    entry = earlier;
  }
  if (!rows_.Covers(inside)) TrySimpleBlock(seed, *gap);
  const Rule* found = rows_.RuleAt(inside);
  simple_score_ += found == nullptr ? -1 : static_cast<int>(found->cfa.base == architecture.fp);
}

}  // namespace cairn::code
