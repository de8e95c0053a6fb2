#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <vector>

#include "binary/elf_image.h"
#include "unwind/architecture.h"
#include "unwind/module/call_checks.h"
#include "unwind/module/source_list.h"
#include "unwind/module/table_corrections.h"

namespace cairn {

namespace code {
class CodeSource;
}  // namespace code

// Gives the file that holds a module's debug info, or null. It is called only if needed.
using DebugImageFinder = std::function<const ElfImage*()>;

// Chooses the rule for each address of one module, whichever processes map it: from a correction,
// else from a table, else from the code. Rules are compiled when first asked for. One thread uses
// it at a time; two modules share nothing that changes.
class ModuleRules {
 public:
  // What a kind of binary offers.
  struct Setup {
    const Architecture* architecture = nullptr;
    std::function<std::vector<std::unique_ptr<RuleSource>>(FrameSource)> open_tables;
    std::function<void(code::Hints&)> add_hints;
    std::optional<ModuleAddress> program_entry;
    bool generated = false;
    // As in .pdata, the tables leave out code that keeps its return address at the top of the
    // stack.
    bool has_implied_leaves = false;
  };

  // The image must outlive the rules.
  ModuleRules(const Image& image, const SourceList& sources, Setup setup);
  // The image's machine must have an Architecture.
  ModuleRules(const ElfImage& image, const SourceList& sources, DebugImageFinder find_debug_image);
  ~ModuleRules();

  const Image& image() const { return code_.image(); }
  const Architecture& architecture() const { return code_.architecture(); }
  // Where a program starts; empty in a library.
  ModuleRange entry_routine() const { return tables_.entry_routine(); }

  // Null if no source knows. The rule lives as long as this object.
  const Rule* RuleAt(CodePoint point);
  // A row that is visited later takes precedence over those before it.
  void ForEachRow(ModuleRange range, RowVisitor visit);
  // From the tables, or else from the code.
  std::optional<ModuleRange> FunctionAt(ModuleAddress address);
  std::optional<ModuleRange> TableFunctionAt(ModuleAddress address) {
    return tables_.FunctionAt(address);
  }

  // Compares the table of the function at `address` with its code, once, and overrules the table
  // where it is surely wrong. Returns whether that changed a rule.
  bool Audit(ModuleAddress address);
  // Gives the helper at `entry` rules of its own, if it and `inside` lie within one function of a
  // table.
  void AuditHelper(ModuleAddress entry, ModuleAddress inside);
  // For a point whose rule has led to a false return address. Makes it a root if it is in the
  // routine that ends a fiber: nothing called that, but glibc's table for it names a caller.
  void AuditFiberEnd(CodePoint point);
  // For a call whose frame was found at the top of a stack, under a null return address. Lets a
  // walk end there from now on, unless its function has a return.
  void NoteNullCaller(CodePoint point, Rule rule);
  // Whether code that has a table may be traced from here. Each address is allowed a few times,
  // since a walk that fails there once is likely to fail again and again.
  bool MayTraceAgain(ModuleAddress address);
  // Otherwise RuleAt and ForEachRow audit the first few functions that they meet.
  void AuditOnlyOnRequest() { audit_allowance_ = 0; }
  size_t corrections() const { return corrections_.size(); }
  // These grow when the fast walker's rows change, and when rules are added to the address's page.
  size_t revision() const { return corrections() + calls_.fiber_starts(); }
  uint32_t AdditionsToPage(ModuleAddress address) const;

  // Whether the range's rows come from tables in the module's own file, and from nowhere else.
  bool HasOnlyOwnTables(ModuleRange range) const;
  // Whether ForEachRow audits each function in its range first.
  bool AuditsAllRows() const;
  // It may be replaced before any rule is asked for.
  KeptFacts& kept() { return kept_; }
  // Adds the rules that have come from the machine code to those. Returns whether any was new.
  bool KeepDerivedRules();

  ModuleTables& tables() { return tables_; }
  CallChecks& calls() { return calls_; }
  code::ModuleCode& Code() { return code_.Get(); }
  code::CodeSource& DerivedRules();

 private:
  std::optional<Rule> DeriveRule(CodePoint point);
  void CorrectRetpolines(ModuleRange range);
  std::optional<Rule> FindRule(CodePoint point);
  std::optional<Rule> AsImpliedLeaf(const Rule& derived) const;
  void AuditIfAllowed(ModuleRange function);

  bool generated_;
  bool has_implied_leaves_;
  bool reads_code_ = false;
  uint64_t audit_allowance_ = 0;
  absl::flat_hash_set<ModuleAddress> met_functions_;  // Those that the allowance has paid for.

  KeptFacts kept_;
  RulePool pool_;
  LazyCode code_;
  ModuleTables tables_{code_, pool_};
  TableCorrections corrections_{tables_, code_, pool_, kept_};
  CallChecks calls_{tables_, code_, kept_};
  std::unique_ptr<code::CodeSource> derived_;
  // The tables that --unwinder lists after `code`.
  std::vector<std::unique_ptr<RuleSource>> late_tables_;
  absl::flat_hash_map<std::pair<ModuleAddress, bool>, const Rule*> rule_at_;
  absl::flat_hash_map<ModuleAddress, uint8_t> traces_from_;
};

}  // namespace cairn
