#include "unwind/module/module_rules.h"

#include <algorithm>

#include "unwind/code/audit.h"
#include "unwind/module/second_opinions.h"
#include "unwind/module/thread_start.h"

namespace cairn {
namespace {

// Reading code is slow. Small modules are audited before the fast walker
// sees their rules; in large ones, what is suspect or hot.
constexpr uint64_t kSmallModuleBytes = 96 << 10;
constexpr uint64_t kAuditAllowanceOfLargeModule = 16 << 10;

// Whether the table has the error that code::UnderstatesFrame describes. A function may start with
// a landing pad (aarch64's `bti`), and then only the row after the pad shows the error.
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
    : generated_(setup.generated),
      has_implied_leaves_(setup.has_implied_leaves),
      code_(image, *setup.architecture, std::move(setup.add_hints)) {
  for (const FrameSource source : sources.sources()) {
    reads_code_ |= source == FrameSource::kCode;
    if (!setup.open_tables) continue;
    for (std::unique_ptr<RuleSource>& table : setup.open_tables(source)) {
      if (!table) continue;
      if (reads_code_) {
        late_tables_.push_back(std::move(table));
      } else {
        tables_.Add(std::move(table));
      }
    }
  }
  if (setup.program_entry) tables_.SetProgramEntry(*setup.program_entry);
  const uint64_t size = image.CodeExtent().size();
  audit_allowance_ = size <= kSmallModuleBytes ? size : kAuditAllowanceOfLargeModule;
}

ModuleRules::~ModuleRules() = default;

code::CodeSource& ModuleRules::DerivedRules() {
  if (!derived_) derived_ = std::make_unique<code::CodeSource>(Code(), tables_, generated_);
  return *derived_;
}

bool ModuleRules::KeepDerivedRules() {
  constexpr size_t kMostPages = 2048;
  return derived_ && kept_.derived.Merge(derived_->rows(), kMostPages);
}

std::optional<Rule> ModuleRules::DeriveRule(CodePoint point) {
  const bool may_be_kept = point.is_return || kept_.derived.StartsAt(point.pc);
  const Rule* kept = may_be_kept ? kept_.derived.RuleAt(point.inside()) : nullptr;
  return kept != nullptr ? *kept : DerivedRules().RuleAt(point);
}

uint32_t ModuleRules::AdditionsToPage(ModuleAddress address) const {
  return kept_.derived.RevisionOfPage(address) +
         (derived_ ? derived_->rows().RevisionOfPage(address) : 0);
}

bool ModuleRules::HasOnlyOwnTables(ModuleRange range) const {
  bool has_others = std::ranges::any_of(tables_.sources(), &RuleSource::is_from_other_file) ||
                    !calls_.FiberStartsAfter(range).empty();
  corrections_.ForEachRow(range, [&](ModuleRange, const Rule&) { has_others = true; });
  for (ModuleAddress page = range.start; page < range.end; page = page + kPageBytes)
    has_others |= AdditionsToPage(page) != 0;
  return !has_others;
}

std::optional<ModuleRange> ModuleRules::FunctionAt(ModuleAddress address) {
  if (const auto function = TableFunctionAt(address)) return function;
  return DerivedRules().FunctionAt(address);
}

bool ModuleRules::Audit(ModuleAddress address) {
  if (!reads_code_ || !corrections_.Audit(address)) return false;
  rule_at_.clear();
  return true;
}

bool ModuleRules::MayTraceAgain(ModuleAddress address) {
  constexpr uint8_t kMostTraces = 2;
  if (!reads_code_ || !TableFunctionAt(address)) return false;
  uint8_t& traces = traces_from_[address];
  if (traces == kMostTraces) return false;
  ++traces;
  return true;
}

void ModuleRules::AuditHelper(ModuleAddress entry, ModuleAddress inside) {
  const std::optional<ModuleRange> function = TableFunctionAt(inside);
  if (!function || !function->Contains(entry) || entry == function->start) return;
  for (const code::Correction& correction : TraceHelper(Code(), entry, inside)) {
    if (function->Contains(correction.instruction.start))
      corrections_.Set(correction.instruction, correction.rule);
  }
  rule_at_.clear();
}

void ModuleRules::AuditFiberEnd(CodePoint point) {
  const Rule* rule = RuleAt(point);
  if (rule == nullptr || rule->cfa != architecture().entry_rule.cfa ||
      !calls_.IsInFiberEnd(point.inside())) {
    return;
  }
  corrections_.Set({point.inside(), point.inside() + 1}, {.source = FrameSource::kCodeOverCfi});
  rule_at_.clear();
}

void ModuleRules::NoteNullCaller(CodePoint point, Rule rule) {
  constexpr uint64_t kMostBytes = 4 << 10;
  const std::optional<ModuleRange> function = TableFunctionAt(point.inside());
  if (!function || function->size() > kMostBytes) return;
  for (ModuleAddress at = function->start; at < function->end;) {
    const std::optional<Instruction> instruction = architecture().DecodeAt(image(), at);
    if (!instruction || instruction->flow == Flow::kReturn) return;
    at = instruction->range.end;
  }
  rule.is_root_under_null = true;
  corrections_.Set({point.inside(), point.inside() + 1}, rule);
  rule_at_.clear();
}

void ModuleRules::AuditIfAllowed(ModuleRange function) {
  // A function that the cache knows counts too, so that a recording audits the same ones with it.
  if (function.size() > audit_allowance_ || !met_functions_.insert(function.start).second) return;
  audit_allowance_ -= function.size();
  Audit(function.start);
}

std::optional<Rule> ModuleRules::AsImpliedLeaf(const Rule& derived) const {
  const Rule& entry = architecture().entry_rule;
  if (!has_implied_leaves_ || derived.cfa != entry.cfa ||
      derived.return_address != entry.return_address) {
    return std::nullopt;
  }
  Rule rule = derived;
  rule.source = FrameSource::kPdata;
  return rule;
}

// A retpoline's call makes no frame. It only pushes a word, which the `ret` then jumps through.
void ModuleRules::CorrectRetpolines(ModuleRange range) {
  if (!reads_code_) return;
  for (const auto& [call, jump] : architecture().FindRetpolines(image(), range)) {
    if (corrections_.RuleAt(jump.start) != nullptr || tables_.RuleAt(jump.start) != nullptr)
      continue;
    std::optional<Rule> rule = DeriveRule({call});
    if (!rule || rule->cfa.kind != Formula::Kind::kValue) continue;
    if (rule->cfa.base == architecture().sp) rule->cfa.offset += sizeof(uint64_t);
    corrections_.Set(jump, *rule);
  }
}

std::optional<Rule> ModuleRules::FindRule(CodePoint point) {
  const ModuleAddress inside = point.inside();
  if (entry_routine().Contains(inside)) return Rule{};
  if (auto rule = architecture().SignalReturnRule(image(), point.pc)) return rule;
  if (const auto function = audit_allowance_ > 0 ? TableFunctionAt(inside) : std::nullopt) {
    AuditIfAllowed(*function);
  }
  if (const Rule* corrected = corrections_.RuleAt(inside)) return *corrected;
  for (const auto& table : tables_.sources()) {
    std::optional<Rule> rule = table->RuleAt(point);
    if (!rule) continue;
    return IsSuspect(*table, point, architecture()) && Audit(inside) ? FindRule(point) : rule;
  }
  // A thread in a system call that never returns stands just past the end of its function.
  if (!point.is_return && architecture().FollowsSystemCall(image(), point.pc)) {
    if (const Rule* rule = tables_.RuleAt(point.pc - 1)) return *rule;
  }
  if (const auto start = FindThreadStart(image(), architecture(), inside);
      start && start->Contains(inside)) {
    const Rule root{.source = FrameSource::kCode};
    corrections_.Set(*start, root);
    return root;
  }
  CorrectRetpolines({inside, inside + 1});
  if (const Rule* corrected = corrections_.RuleAt(inside)) return *corrected;
  if (reads_code_ || has_implied_leaves_) {
    std::optional<Rule> rule = DeriveRule(point);
    // Windows treats all code without .pdata as a leaf function. So does Cairn, unless the code
    // shows a frame, or the address is a return address, which a leaf cannot hold.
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
  const Rule* rule = pool_.Intern(FindRule(point));
  return rule_at_[key] = rule;
}

bool ModuleRules::AuditsAllRows() const { return image().CodeExtent().size() <= kSmallModuleBytes; }

void ModuleRules::ForEachRow(ModuleRange range, RowVisitor visit) {
  if (AuditsAllRows()) {
    tables_.ForEachFunction(range, [&](ModuleRange function) { AuditIfAllowed(function); });
  }
  const auto visit_derived = [&](ModuleRange row, const Rule& rule) {
    const std::optional<Rule> leaf = AsImpliedLeaf(rule);
    if (leaf || reads_code_) visit(row, leaf ? *leaf : rule);
  };
  if (derived_ || !kept_.derived.empty()) CorrectRetpolines(range);
  if (derived_) derived_->ForEachRow(range, visit_derived);
  kept_.derived.ForEachRow(range, visit_derived);
  tables_.ForEachRow(range, visit);
  corrections_.ForEachRow(range, visit);
}

}  // namespace cairn
