#include "unwind/module/module_tables.h"

#include <algorithm>
#include <ranges>

#include "unwind/code/module_code.h"

namespace cairn {

ModuleRange WithinCode(ModuleRange range, const Image& image) {
  const size_t most = image.CodeAt(range.start).size();
  return most == 0 ? range : range.Within({range.start, range.start + most});
}

// The kernel jumps to the entry routine, so it has no caller. Many tables do not mark it as a root,
// or leave it out. Then it is taken to run until it stops falling through, or meets other code.
void ModuleTables::SetProgramEntry(ModuleAddress entry) {
  if (const auto function = FunctionAt(entry); function && function->start == entry) {
    entry_routine_ = *function;
    return;
  }
  constexpr uint64_t kMaxBytes = 256;
  ModuleAddress limit = entry + kMaxBytes;
  ModuleAddress end = entry;
  while (end < limit && !FunctionAt(end)) {
    const std::optional<Instruction> instruction = code_.Decode(end);
    if (!instruction) break;
    end = instruction->range.end;
    if (!instruction->FallsThrough()) break;
    if (instruction->IsCall() && code_.Get().CallReturns(*instruction) == code::Returns::kNever) {
      break;
    }
    if (instruction->flow == Flow::kCall && instruction->target >= end) {
      limit = std::min(limit, instruction->target);
    }
  }
  entry_routine_ = {entry, end};
}

void ModuleTables::LoadAll() {
  for (const auto& table : tables_) table->RuleAt({});
}

const Rule* ModuleTables::RuleAt(ModuleAddress address) {
  if (entry_routine_.Contains(address)) return pool_.Intern(Rule{});
  for (const auto& table : tables_) {
    if (auto rule = table->RuleAt({address})) return pool_.Intern(std::move(rule));
  }
  return nullptr;
}

void ModuleTables::ForEachRow(ModuleRange range, RowVisitor visit) {
  for (const auto& table : std::views::reverse(tables_)) table->ForEachRow(range, visit);
  if (entry_routine_.Overlaps(range)) visit(entry_routine_, Rule{});
}

void ModuleTables::ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) {
  for (const auto& table : tables_) {
    table->ForEachFunction(
        range, [&](ModuleRange function) { visit(WithinCode(function, code_.image())); });
  }
  if (entry_routine_.Overlaps(range)) visit(entry_routine_);
}

std::optional<ModuleRange> ModuleTables::FunctionAt(ModuleAddress address) {
  for (const auto& table : tables_) {
    if (const auto function = table->FunctionAt(address)) {
      return WithinCode(*function, code_.image());
    }
  }
  if (entry_routine_.Contains(address)) return entry_routine_;
  return std::nullopt;
}

}  // namespace cairn
