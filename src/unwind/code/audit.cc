#include "unwind/code/audit.h"

#include <algorithm>

namespace cairn::code {
namespace {

// The same rule, with its frame grown to hold the return address.
Rule WithWholeFrame(Rule rule) {
  constexpr int64_t kStackAlignment = 16;
  const int64_t growth = (rule.return_address.offset / kStackAlignment + 1) * kStackAlignment;
  rule.cfa.offset += growth;
  rule.return_address.offset -= growth;
  for (auto& [number, formula] : rule.saved) {
    if (formula.base == kCfa) formula.offset -= growth;
  }
  rule.source = FrameSource::kCodeOverCfi;
  return rule;
}

class Auditor {
 public:
  Auditor(ModuleCode& code, RuleTables& tables, ModuleRange function)
      : code_(code), tables_(tables), function_(function) {
    tables.ForEachRow(function, [&](ModuleRange row, const Rule& rule) {
      if (!row.Overlaps(function)) return;
      if (!stated_.empty() && row.start < stated_.back().first.end) stated_.clear();
      stated_.emplace_back(row, rule);
    });
  }

  // The rule at the function's first instruction is trusted, and the rest follows from it.
  bool TraceFromStart(DerivedRows* rows) {
    // GCC can start a cold part with a nop that never runs, and has a rule of its own.
    const std::optional<Instruction> nop = code_.Decode(function_.start);
    // A retpoline starts by calling a label of its own, and never comes back from that.
    const bool is_thunk = nop && nop->flow == Flow::kCall && nop->target > nop->range.end &&
                          function_.Contains(nop->target);
    const bool has_pad = nop && (nop->is_padding || PrecedesUnderstatedFrame(*nop));
    ModuleAddress start = has_pad ? nop->range.end : function_.start;
    if (is_thunk) start = nop->target;
    const Rule* first = StatedAt(start);
    if (first == nullptr || first->IsRoot() || first->signal_frame) return false;
    const bool understates = UnderstatesFrame(*first, code_.architecture());
    const Rule assumed = understates ? WithWholeFrame(*first) : *first;
    Trace trace(code_, start, [&](ModuleAddress at) { return KnownOutside(at); });
    const Trace::Outcome outcome = trace.Run(&assumed);
    // Code that takes another stack and never returns is a switch of context.
    const bool switches = outcome == Trace::Outcome::kOpen && trace.habits().replaces_sp;
    if (outcome == Trace::Outcome::kContradicted || switches || trace.habits().leaves_unbalanced ||
        trace.habits().meets_data) {
      return false;
    }
    if (understates && has_pad) corrections.push_back({nop->range, assumed});
    Collect(trace, rows);
    return true;
  }

  // These are reached through jump tables.
  void TraceOtherBlocks(DerivedRows& rows) {
    size_t work = 0;
    for (ModuleAddress at = function_.start; at < function_.end && work < FlowGraph::kMaxNodes;) {
      const std::optional<Instruction> instruction = code_.Decode(at);
      if (!instruction) return;
      if (!rows.Covers(at) && !instruction->is_padding) {
        Trace trace(code_, at, [&](ModuleAddress address) {
          return rows.StartsAt(address) ? rows.RuleAt(address) : KnownOutside(address);
        });
        work += trace.size();
        if (trace.Run(nullptr) == Trace::Outcome::kConfirmed) Collect(trace, &rows);
      }
      at = instruction->range.end;
    }
  }

  std::vector<Correction> corrections;

 private:
  const Rule* StatedAt(ModuleAddress address) const {
    const auto next =
        std::ranges::upper_bound(stated_, address, {}, [](auto& row) { return row.first.start; });
    return next != stated_.begin() && next[-1].first.Contains(address) ? &next[-1].second : nullptr;
  }

  // At a landing pad, such as aarch64's `bti`, a table has not yet told what a stub pushed.
  bool PrecedesUnderstatedFrame(const Instruction& first) const {
    const Rule* next = StatedAt(first.range.end);
    return first.flow == Flow::kNext && first.effects.empty() && first.clobbered == 0 &&
           next != nullptr && UnderstatesFrame(*next, code_.architecture());
  }

  // A root stands for "no exit", where other code has no table.
  const Rule* KnownOutside(ModuleAddress address) {
    static const Rule kRoot;
    if (function_.Contains(address)) return nullptr;
    const Rule* rule = tables_.RuleAt(address);
    return rule != nullptr && rule->cfa == code_.architecture().entry_rule.cfa ? rule : &kRoot;
  }

  void Collect(const Trace& trace, DerivedRows* rows) {
    CallerFrame promised = trace.frame();
    for (Register number = 0; number < kMaxRegisters; ++number) {
      if ((trace.habits().unrestored & Bit(number)) != 0) promised.saved[number] = {};
    }
    trace.ForEachStep([&](const Trace::Step& step) {
      const ModuleRange range = step.instruction.range;
      if (rows != nullptr) rows->Set(range, RuleFor(trace.frame(), step.state));
      const Rule* stated = StatedAt(range.start);
      if (!step.certain || stated == nullptr || step.instruction.is_padding) return;
      const Agreement agreement = Compare(*stated, promised, step.state);
      if (agreement == Agreement::kAgrees || agreement == Agreement::kCannotTell) return;
      if (std::optional<Rule> rule = RuleFor(trace.frame(), step.state)) {
        rule->source = FrameSource::kCodeOverCfi;
        // Where tables count from sp, those of the callees may not restore the frame pointer.
        const Value sp = step.state.sp();
        if (stated->cfa.base == code_.architecture().sp && sp.IsNear(trace.frame().cfa) &&
            sp.doubtful == 0)
          rule->cfa = Formula::Value(stated->cfa.base, trace.frame().cfa - sp);
        corrections.push_back({range, *std::move(rule), agreement == Agreement::kWrongFrame});
      }
    });
  }

  ModuleCode& code_;
  RuleTables& tables_;
  ModuleRange function_;
  std::vector<std::pair<ModuleRange, Rule>> stated_;
};

}  // namespace

bool UnderstatesFrame(const Rule& rule, const Architecture& architecture) {
  const Formula& slot = rule.return_address;
  return architecture.HasLinkRegister() && !LeavesTheFrame(rule, architecture) &&
         rule.cfa == Formula::Value(architecture.sp, rule.cfa.offset) &&
         slot == Formula::Load(kCfa, slot.offset) && slot.offset >= 0 && slot.offset < INT16_MAX &&
         rule.cfa.offset < INT32_MAX;
}

std::vector<Correction> Audit(ModuleCode& code, RuleTables& tables, ModuleRange function,
                              DerivedRows* derived) {
  Auditor auditor(code, tables, function);
  if (!auditor.TraceFromStart(nullptr) || auditor.corrections.empty()) return {};
  DerivedRows own_rows;
  DerivedRows& rows = derived != nullptr ? *derived : own_rows;
  auditor.corrections.clear();
  auditor.TraceFromStart(&rows);
  auditor.TraceOtherBlocks(rows);
  std::ranges::sort(auditor.corrections, {},
                    [](const Correction& one) { return one.instruction.start; });
  return std::move(auditor.corrections);
}

}  // namespace cairn::code
