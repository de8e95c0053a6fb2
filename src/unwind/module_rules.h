#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_set.h>

#include <functional>
#include <memory>
#include <vector>

#include "binary/elf_image.h"
#include "unwind/architecture.h"
#include "unwind/rule_source.h"
#include "unwind/source_list.h"

namespace cairn {

// Gives the file that holds a module's debug info, or null. It is called only if needed.
using DebugImageFinder = std::function<const ElfImage*()>;

// All that is known about walking through one module, whichever processes map it. Rules are
// compiled when first asked for. One thread uses it at a time.
class ModuleRules {
 public:
  // The images must outlive the rules. The image's machine must have an Architecture.
  ModuleRules(const ElfImage& image, const SourceList& sources, DebugImageFinder find_debug_image);
  // For code that has no tables.
  ModuleRules(const Image& image, const SourceList& sources);
  ~ModuleRules();

  const Image& image() const { return image_; }
  const Architecture& architecture() const { return architecture_; }
  // Where a program starts; empty in a library.
  ModuleRange entry_routine() const { return entry_routine_; }

  // Null if no source knows. The rule lives as long as this object.
  const Rule* RuleAt(CodePoint point);
  // A row that is visited later takes precedence over those before it.
  void ForEachRow(ModuleRange range, RowVisitor visit);
  std::optional<ModuleRange> FunctionAt(ModuleAddress address);

  // Whether a call to `target` can lead to `callee` with no other frame between them. The callee
  // is absent if it is in another module. In doubt, the answer is yes.
  bool CanReach(ModuleAddress target, std::optional<ModuleAddress> callee);

 private:
  struct Reach {
    bool anywhere = false;
    std::vector<ModuleRange> functions;
  };

  std::optional<Rule> FindRule(CodePoint point);
  ModuleRange FindEntryRoutine(ModuleAddress entry);
  Reach FindReach(ModuleAddress target);

  const Image& image_;
  const Architecture& architecture_;
  std::vector<std::unique_ptr<RuleSource>> sources_;
  ModuleRange entry_routine_;
  absl::node_hash_set<Rule> rules_;
  absl::flat_hash_map<std::pair<ModuleAddress, bool>, const Rule*> rule_at_;
  absl::flat_hash_map<ModuleAddress, Reach> reach_from_;
};

}  // namespace cairn
