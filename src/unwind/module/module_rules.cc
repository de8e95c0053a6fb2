#include "unwind/module/module_rules.h"

#include <algorithm>
#include <ranges>

#include "unwind/code/audit.h"
#include "unwind/module/stack_switches.h"
#include "unwind/module/thread_start.h"

namespace cairn {
namespace {

// Reading code costs about 0.3 ms a kilobyte. Small modules are audited before the fast walker
// sees their rules; in large ones, what is suspect or hot.
constexpr uint64_t kSmallModuleBytes = 96 << 10;
constexpr uint64_t kAuditAllowanceOfLargeModule = 16 << 10;

// A damaged table can give a function any length, and its bytes are gone through one by one.
ModuleRange WithinCode(ModuleRange function, const Image& image) {
  const size_t most = image.CodeAt(function.start).size();
  return most == 0 ? function : function.Within({function.start, function.start + most});
}

// A function's landing pad comes before the row that gives it away.
bool IsSuspect(RuleSource& table, CodePoint point, const Architecture& architecture) {
  constexpr uint64_t kLandingPadBytes = 4;
  if (!architecture.HasLinkRegister()) return false;
  return std::ranges::any_of(std::array{point, CodePoint{point.pc + kLandingPadBytes}},
                             [&](CodePoint at) {
                               const std::optional<Rule> rule = table.RuleAt(at);
                               return rule && code::UnderstatesFrame(*rule, architecture);
                             });
}

}  // namespace

ModuleRules::ModuleRules(const Image& image, const SourceList& sources, Setup setup)
    : image_(image), setup_(std::move(setup)) {
  for (const FrameSource source : sources.sources()) {
    reads_code_ |= source == FrameSource::kCode;
    if (!setup_.open_tables) continue;
    for (std::unique_ptr<RuleSource>& table : setup_.open_tables(source)) {
      if (table) (reads_code_ ? late_tables_ : tables_).push_back(std::move(table));
    }
  }
  if (setup_.program_entry) entry_routine_ = FindEntryRoutine(*setup_.program_entry);
  const uint64_t size = image.CodeExtent().size();
  audit_allowance_ = size <= kSmallModuleBytes ? size : kAuditAllowanceOfLargeModule;
}

ModuleRules::~ModuleRules() = default;

code::ModuleCode& ModuleRules::Code() {
  if (!code_) {
    code::Hints hints;
    if (setup_.add_hints) setup_.add_hints(hints);
    code_ = std::make_unique<code::ModuleCode>(image_, architecture(), std::move(hints));
  }
  return *code_;
}

code::CodeSource& ModuleRules::DerivedRules() {
  if (!derived_) derived_ = std::make_unique<code::CodeSource>(Code(), *this, setup_.generated);
  return *derived_;
}

uint32_t ModuleRules::additions() const { return derived_ ? derived_->revision() : 0; }

// Nothing called the entry routine, though few say so.
ModuleRange ModuleRules::FindEntryRoutine(ModuleAddress entry) {
  if (const auto function = TableFunctionAt(entry); function && function->start == entry) {
    return *function;
  }
  constexpr uint64_t kMaxBytes = 256;
  ModuleAddress limit = entry + kMaxBytes;
  ModuleAddress end = entry;
  while (end < limit && !TableFunctionAt(end)) {
    const std::optional<Instruction> instruction = architecture().DecodeAt(image_, end);
    if (!instruction) break;
    end = instruction->range.end;
    if (!instruction->FallsThrough()) break;
    if (instruction->IsCall() && Code().CallReturns(*instruction) == code::Returns::kNever) break;
    if (instruction->flow == Flow::kCall && instruction->target >= end) {
      limit = std::min(limit, instruction->target);
    }
  }
  return {entry, end};
}

const Rule* ModuleRules::Intern(std::optional<Rule> rule) {
  return rule ? &*rules_.insert(*std::move(rule)).first : nullptr;
}

void ModuleRules::LoadAllTables() {
  for (const auto& table : tables_) table->RuleAt({});
}

const Rule* ModuleRules::TableRuleAt(ModuleAddress address) {
  if (entry_routine_.Contains(address)) return Intern(Rule{});
  for (const auto& table : tables_) {
    if (auto rule = table->RuleAt({address})) return Intern(std::move(rule));
  }
  return nullptr;
}

void ModuleRules::ForEachTableRow(ModuleRange range, RowVisitor visit) {
  for (const auto& table : std::views::reverse(tables_)) table->ForEachRow(range, visit);
  if (entry_routine_.Overlaps(range)) visit(entry_routine_, Rule{});
}

void ModuleRules::ForEachTableFunction(ModuleRange range,
                                       absl::FunctionRef<void(ModuleRange)> visit) {
  for (const auto& table : tables_) {
    table->ForEachFunction(range,
                           [&](ModuleRange function) { visit(WithinCode(function, image_)); });
  }
  if (entry_routine_.Overlaps(range)) visit(entry_routine_);
}

std::optional<ModuleRange> ModuleRules::TableFunctionAt(ModuleAddress address) {
  for (const auto& table : tables_) {
    if (const auto function = table->FunctionAt(address)) return WithinCode(*function, image_);
  }
  if (entry_routine_.Contains(address)) return entry_routine_;
  return std::nullopt;
}

std::optional<ModuleRange> ModuleRules::FunctionAt(ModuleAddress address) {
  if (const auto function = TableFunctionAt(address)) return function;
  return DerivedRules().FunctionAt(address);
}

bool ModuleRules::Audit(ModuleAddress address) {
  const std::optional<ModuleRange> function = reads_code_ ? TableFunctionAt(address) : std::nullopt;
  if (!function || !audited_.insert(function->start).second) return false;
  // Go's runtime would not survive a wrong table.
  const Rule* first = TableRuleAt(function->start);
  if (first != nullptr && first->source == FrameSource::kGo) return false;
  std::vector<code::Correction> corrections = code::Audit(Code(), *this, *function);
  std::ranges::move(AuditStackSwitches(Code(), *this, *function), std::back_inserter(corrections));
  for (const code::Correction& correction : corrections) {
    corrected_[correction.instruction.end] = {correction.instruction.start,
                                              Intern(correction.rule)};
  }
  if (!corrections.empty()) rule_at_.clear();
  return !corrections.empty();
}

void ModuleRules::AuditIfAllowed(ModuleRange function) {
  if (function.size() > audit_allowance_ || audited_.contains(function.start)) return;
  audit_allowance_ -= function.size();
  Audit(function.start);
}

std::optional<Rule> ModuleRules::AsImpliedLeaf(const Rule& derived) const {
  const Rule& entry = architecture().entry_rule;
  if (!setup_.has_implied_leaves || derived.cfa != entry.cfa ||
      derived.return_address != entry.return_address) {
    return std::nullopt;
  }
  Rule rule = derived;
  rule.source = FrameSource::kPdata;
  return rule;
}

std::optional<Rule> ModuleRules::FindRule(CodePoint point) {
  const ModuleAddress inside = point.inside();
  if (entry_routine_.Contains(inside)) return Rule{};
  if (auto rule = architecture().SignalReturnRule(image_, point.pc)) return rule;
  if (const auto function = audit_allowance_ > 0 ? TableFunctionAt(inside) : std::nullopt) {
    AuditIfAllowed(*function);
  }
  if (const auto found = corrected_.upper_bound(inside);
      found != corrected_.end() && found->second.first <= inside) {
    return *found->second.second;
  }
  for (const auto& table : tables_) {
    std::optional<Rule> rule = table->RuleAt(point);
    if (!rule) continue;
    return IsSuspect(*table, point, architecture()) && Audit(inside) ? FindRule(point) : rule;
  }
  // A thread in a system call that never returns stands just past the end of its function.
  if (!point.is_return && architecture().FollowsSystemCall(image_, point.pc)) {
    if (const Rule* rule = TableRuleAt(point.pc - 1)) return *rule;
  }
  if (const auto start = FindThreadStart(image_, architecture(), inside);
      start && start->Contains(inside)) {
    return *(corrected_[start->end] = {start->start, Intern(Rule{.source = FrameSource::kCode})})
                .second;
  }
  if (reads_code_ || setup_.has_implied_leaves) {
    std::optional<Rule> rule = DerivedRules().RuleAt(point);
    // Windows takes all such code for a leaf. Cairn does unless the code shows that it is none.
    if (rule || !point.is_return) {
      if (auto leaf = AsImpliedLeaf(rule.value_or(architecture().entry_rule))) return leaf;
    }
    if (rule && reads_code_) return rule;
  }
  for (const auto& table : late_tables_) {
    if (auto rule = table->RuleAt(point)) return rule;
  }
  return std::nullopt;
}

const Rule* ModuleRules::RuleAt(CodePoint point) {
  const std::pair key(point.pc, point.is_return);
  if (const auto found = rule_at_.find(key); found != rule_at_.end()) return found->second;
  const Rule* rule = Intern(FindRule(point));
  return rule_at_[key] = rule;
}

void ModuleRules::ForEachRow(ModuleRange range, RowVisitor visit) {
  if (image_.CodeExtent().size() <= kSmallModuleBytes) {
    ForEachTableFunction(range, [&](ModuleRange function) { AuditIfAllowed(function); });
  }
  if (derived_) {
    derived_->ForEachRow(range, [&](ModuleRange row, const Rule& rule) {
      const std::optional<Rule> leaf = AsImpliedLeaf(rule);
      if (leaf || reads_code_) visit(row, leaf ? *leaf : rule);
    });
  }
  ForEachTableRow(range, visit);
  for (auto next = corrected_.upper_bound(range.start);
       next != corrected_.end() && next->second.first < range.end; ++next) {
    visit({next->second.first, next->first}, *next->second.second);
  }
}

}  // namespace cairn
