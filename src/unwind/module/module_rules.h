#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_set.h>

#include <functional>
#include <memory>
#include <vector>

#include "binary/elf_image.h"
#include "unwind/architecture.h"
#include "unwind/module/source_list.h"
#include "unwind/rule_source.h"

namespace cairn {

namespace code {
class CodeSource;
class ModuleCode;
struct Hints;
}  // namespace code

// Gives the file that holds a module's debug info, or null. It is called only if needed.
using DebugImageFinder = std::function<const ElfImage*()>;

// All that is known about walking through one module, whichever processes map it. Rules are
// compiled when first asked for. One thread uses it at a time.
class ModuleRules : public RuleTables {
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
  ~ModuleRules() override;

  const Image& image() const { return image_; }
  const Architecture& architecture() const { return *setup_.architecture; }
  // Where a program starts; empty in a library.
  ModuleRange entry_routine() const { return entry_routine_; }

  // Null if no source knows. The rule lives as long as this object.
  const Rule* RuleAt(CodePoint point);
  // A row that is visited later takes precedence over those before it.
  void ForEachRow(ModuleRange range, RowVisitor visit);
  // From the tables, or else from the code.
  std::optional<ModuleRange> FunctionAt(ModuleAddress address);

  // Holds the table of the function at `address` against its code, once, and overrules it where
  // it is surely wrong. Returns whether that changed a rule.
  bool Audit(ModuleAddress address);
  // RuleAt and ForEachRow audit the functions that they meet, up to this many bytes of them.
  void SetAuditAllowance(uint64_t bytes) { audit_allowance_ = bytes; }
  // These grow when rules are changed, and when rules are added.
  size_t corrections() const { return corrected_.size(); }
  uint32_t additions() const;

  // Whether a call to `target` can lead to `callee` with no other frame between them. The callee
  // is absent if it is in another module. In doubt, the answer is yes.
  bool CanReach(ModuleAddress target, std::optional<ModuleAddress> callee);
  // The steps within this module that have passed all checks, as return address and callee.
  absl::flat_hash_set<std::pair<ModuleAddress, ModuleAddress>>& checked_steps() {
    return checked_steps_;
  }
  // Whether a frame that "returns" to this address was put there to start a fiber.
  bool IsFiberStart(ModuleAddress address);

  // The tables alone, as they are. One in a debug file counts once it is needed, or loaded.
  void LoadAllTables();
  const Rule* TableRuleAt(ModuleAddress address) override;
  void ForEachTableRow(ModuleRange range, RowVisitor visit) override;
  void ForEachTableFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) override;
  std::optional<ModuleRange> TableFunctionAt(ModuleAddress address);

  code::ModuleCode& Code();
  code::CodeSource& DerivedRules();

 private:
  struct Reach {
    bool anywhere = false;
    std::vector<ModuleRange> functions;
  };

  std::optional<Rule> FindRule(CodePoint point);
  std::optional<Rule> AsImpliedLeaf(const Rule& derived) const;
  const Rule* Intern(std::optional<Rule> rule);
  void AuditIfAllowed(ModuleRange function);
  ModuleRange FindEntryRoutine(ModuleAddress entry);
  Reach FindReach(ModuleAddress target);

  const Image& image_;
  Setup setup_;
  // The tables that are preferred to the code, and those that are not.
  std::vector<std::unique_ptr<RuleSource>> tables_;
  std::vector<std::unique_ptr<RuleSource>> late_tables_;
  bool reads_code_ = false;
  std::unique_ptr<code::ModuleCode> code_;
  std::unique_ptr<code::CodeSource> derived_;
  ModuleRange entry_routine_;

  uint64_t audit_allowance_ = 0;
  absl::flat_hash_set<ModuleAddress> audited_;
  absl::btree_map<ModuleAddress, std::pair<ModuleAddress, const Rule*>> corrected_;  // By end.
  absl::node_hash_set<Rule> rules_;
  absl::flat_hash_map<std::pair<ModuleAddress, bool>, const Rule*> rule_at_;
  absl::flat_hash_map<ModuleAddress, Reach> reach_from_;
  absl::flat_hash_set<std::pair<ModuleAddress, ModuleAddress>> checked_steps_;
};

}  // namespace cairn
