#pragma once

#include <absl/container/inlined_vector.h>

#include "machine/binaries/generated_code.h"
#include "machine/process_code.h"
#include "machine/walks/java_walk.h"
#include "unwind/walk/code_map.h"

namespace cairn {

// A snapshot as a CodeMap, for one thread. It holds the code lock of each binary whose rules it has
// given out, until KeepOnly or its end. It holds no lock while it waits for another or loads rules,
// so it cannot deadlock, and waiting for a slow binary never keeps others from libc.
class LockedCode : public CodeMap {
 public:
  LockedCode(const CodeSnapshot& code, Nanoseconds time, const CodeAtSample& sample)
      : code_(code), time_(time), sample_(sample) {}

  std::optional<CodeLocation> Locate(ProcessAddress address) override;
  void KeepOnly(const CodeLocation& location) override;
  Certainty Confirm(CodeLocation& location, bool is_return) override;
  std::optional<RuntimeStep> AskRuntime(const Registers& registers, const Memory& stack,
                                        bool is_return, size_t depth) override {
    return java_ != nullptr ? java_->StepFrom(registers, stack, is_return, depth) : std::nullopt;
  }
  std::optional<Rule> UsualRule(const Registers& registers, const Memory& stack, bool is_return,
                                bool is_last_resort) override;
  // For the length of a walk. It may be null.
  void Consult(JavaWalk* java) { java_ = java; }
  // As GeneratedCode::NamedAddress. The binary is null unless the address is in generated code.
  std::pair<Binary*, ModuleAddress> NameGenerated(ProcessAddress address, uint32_t edition,
                                                  const std::string& name);
  // Locate, and then KeepOnly.
  std::optional<CodeLocation> MoveTo(ProcessAddress address);
  Binary& BinaryAt(const CodeLocation& location) const {
    return *code_.mappings()[location.module].module;
  }

  GeneratedCode::Sight SightOf(const BinaryMapping& mapping) const;

 private:
  struct Held {
    Binary* binary;
    std::unique_lock<std::mutex> lock;
  };

  void Lock(Binary& binary);

  const CodeSnapshot& code_;
  Nanoseconds time_;
  const CodeAtSample& sample_;
  JavaWalk* java_ = nullptr;
  const BinaryMapping* last_ = nullptr;
  // Generated code may replace these while they are still in use here.
  std::vector<std::shared_ptr<ModuleRules>> generated_rules_;
  absl::InlinedVector<Held, 4> held_;
};

}  // namespace cairn
