// Learns from an interpreter's machine code what it does not export.
#pragma once

#include "binary/elf_image.h"
#include "unwind/architecture.h"
#include "unwind/rule_source.h"

namespace cairn {

class MachineCode {
 public:
  // Throws an Error if the binary is for an unknown machine.
  explicit MachineCode(const ElfImage& image);

  // By the unwind info.
  std::optional<ModuleRange> FunctionAt(ModuleAddress address) const;
  // It stops after a megabyte.
  void ForEachInstruction(ModuleRange range,
                          absl::FunctionRef<void(const Instruction&)> visit) const;
  // The function, and then the parts that the compiler has moved away as seldom run.
  std::vector<ModuleRange> PartsOf(ModuleRange function) const;
  // The other functions that it calls or jumps to directly.
  std::vector<ModuleRange> CalleesOf(ModuleRange function) const;

 private:
  const ElfImage& image_;
  const Architecture& architecture_;
  std::unique_ptr<RuleSource> tables_;  // May be null.
};

}  // namespace cairn
