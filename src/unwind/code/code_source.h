#pragma once

#include <absl/container/btree_map.h>

#include <functional>

#include "unwind/code/derived_rows.h"
#include "unwind/code/simple_function.h"
#include "unwind/code/trace.h"

namespace cairn::code {

// Derives rules from the instructions, for the code that no table covers. It sweeps the code
// around an address for places where a function or a block can start, and traces from each.
class CodeSource : public RuleSource {
 public:
  struct Function {
    ModuleAddress end;
    // It is called or named, or else looks like nothing but a function.
    bool surely_code = false;
    // The rule at most of its calls and at its computed jumps, for blocks that only they lead to.
    const Rule* at_calls = nullptr;
    const Rule* at_dispatch = nullptr;
    bool has_computed_jump = false;
  };
  using Observer = std::function<void(const Trace::Step&, const CallerFrame&)>;

  // Generated code is mixed with data, so it is not swept, but traced from where it runs.
  CodeSource(ModuleCode& code, RuleTables& tables, bool generated)
      : code_(code), tables_(tables), generated_(generated) {}

  std::optional<Rule> RuleAt(CodePoint point) override;
  // These two cover only what has been analysed.
  void ForEachRow(ModuleRange range, RowVisitor visit) override { rows_.ForEachRow(range, visit); }
  void ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) override;
  std::optional<ModuleRange> FunctionAt(ModuleAddress address) override;

  // The observer sees each instruction that gets a rule.
  void AnalyseAll(Observer observer = nullptr);
  const DerivedRows& rows() const { return rows_; }
  const absl::btree_map<ModuleAddress, Function>& functions() const { return functions_; }

 private:
  // A run of code that was counted to the function before it, though nothing there can lead to it.
  // It is probably a function whose entry was not recognised, so it must not take that one's name.
  struct Stray {
    ModuleAddress end;
    ModuleAddress start;  // Of the first run that was traced with it.
  };

  std::vector<ModuleRange> GapsIn(ModuleRange range);
  void Sweep(ModuleRange gap, bool starts_at_instruction, std::vector<ModuleAddress>& seeds);
  void Analyse(ModuleRange range);
  void AnalyseAround(ModuleAddress address, uint64_t before, uint64_t after);
  bool ContinuesOtherCode(ModuleAddress seed);
  void GuessOpenSeeds(ModuleRange range);

  bool IsTooLargeToSweep();
  void TrySimple(ModuleAddress seed, ModuleAddress inside);
  void TrySimpleEntry(ModuleAddress entry, ModuleRange gap);
  void TrySimpleBlock(ModuleAddress seed, ModuleRange gap);
  void KeepSimple(const SimpleFunction& function);

  const Rule* KnownAt(ModuleAddress address);
  const Rule* KnownOrEntryAt(ModuleAddress address);
  std::optional<Rule> RuleByWayOut(ModuleAddress address);
  void TraceAssuming(ModuleAddress seed, const Rule& rule);
  void TraceToExits(ModuleAddress seed, bool entries_only);
  void TraceFromEntry(ModuleAddress seed, const Trace& onward);
  void TraceByHabits(ModuleAddress seed);
  const Function* FunctionEndingAt(ModuleAddress address) const;
  void Keep(const Trace& trace, ModuleAddress seed, bool surely_code);
  // The instructions are in order.
  void NoteStrayCode(const std::vector<ModuleRange>& instructions);

  ModuleCode& code_;
  RuleTables& tables_;
  bool generated_;
  DerivedRows rows_;
  absl::btree_map<ModuleAddress, Function> functions_;
  absl::btree_map<ModuleAddress, Stray> strays_;
  absl::flat_hash_set<uint64_t> swept_chunks_;
  absl::btree_set<ModuleAddress> open_seeds_;
  int64_t work_left_ = 0;
  Observer observer_;
  std::optional<uint64_t> bytes_without_tables_;
  absl::flat_hash_set<ModuleAddress> tried_entries_;
  int64_t simple_score_ = 0;  // How often TrySimple has found a frame, less how often nothing.
};

}  // namespace cairn::code
