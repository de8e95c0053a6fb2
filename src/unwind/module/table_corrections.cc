#include "unwind/module/table_corrections.h"

#include <algorithm>

#include "unwind/code/audit.h"
#include "unwind/module/stack_switches.h"

namespace cairn {

bool TableCorrections::Audit(ModuleAddress address) {
  const std::optional<ModuleRange> function = tables_.FunctionAt(address);
  if (!function || WasAudited(*function)) return false;
  audited_.insert(function->start);
  // Go's garbage collector walks stacks with this table, so a program with a wrong one would crash.
  const Rule* first = tables_.RuleAt(function->start);
  if (first != nullptr && first->source == FrameSource::kGo) return false;
  std::vector<code::Correction> found = code::Audit(code_.Get(), tables_, *function);
  std::ranges::move(AuditStackSwitches(code_.Get(), tables_, *function), std::back_inserter(found));
  for (const code::Correction& correction : found) Set(correction.instruction, correction.rule);
  if (found.empty()) kept_.sound_functions.insert(audited_.extract(function->start).value());
  // A later recording must hand over here, so that it finds the error too.
  const auto overlaps = [&](const auto& chunk) { return chunk.second.range().Overlaps(*function); };
  if (!found.empty() && absl::erase_if(kept_.chunks, overlaps) > 0) kept_.has_lost_chunks = true;
  return !found.empty();
}

void TableCorrections::Set(ModuleRange range, const Rule& rule) {
  by_end_[range.end] = {range.start, pool_.Intern(rule)};
}

const Rule* TableCorrections::RuleAt(ModuleAddress address) const {
  const auto found = by_end_.upper_bound(address);
  return found != by_end_.end() && found->second.start <= address ? found->second.rule : nullptr;
}

void TableCorrections::ForEachRow(ModuleRange range, RowVisitor visit) const {
  for (auto next = by_end_.upper_bound(range.start);
       next != by_end_.end() && next->second.start < range.end; ++next) {
    visit({next->second.start, next->first}, *next->second.rule);
  }
}

}  // namespace cairn
