#include "runtimes/reading/machine_code.h"

#include <algorithm>

#include "base/error.h"
#include "unwind/dwarf/cfi_source.h"

namespace cairn {
namespace {

const Architecture& KnownArchitectureOf(const ElfImage& image) {
  const Architecture* architecture = ArchitectureOf(image.machine());
  if (architecture == nullptr) Fail("it is for another processor");
  return *architecture;
}

bool AnyHolds(const std::vector<ModuleRange>& ranges, ModuleAddress address) {
  return std::ranges::any_of(ranges, [&](ModuleRange range) { return range.Contains(address); });
}

}  // namespace

MachineCode::MachineCode(const ElfImage& image)
    : image_(image), architecture_(KnownArchitectureOf(image)), tables_(OpenEhFrame(image)) {}

std::optional<ModuleRange> MachineCode::FunctionAt(ModuleAddress address) const {
  return tables_ ? tables_->FunctionAt(address) : std::nullopt;
}

void MachineCode::ForEachInstruction(ModuleRange range,
                                     absl::FunctionRef<void(const Instruction&)> visit) const {
  constexpr uint64_t kMostBytes = 1 << 20;
  range.end = std::min(range.end, range.start + kMostBytes);
  for (ModuleAddress at = range.start; at < range.end && !image_.CodeAt(at).empty();) {
    const std::optional<Instruction> instruction = architecture_.DecodeAt(image_, at);
    at = instruction ? instruction->range.end : at + 1;
    if (instruction) visit(*instruction);
  }
}

std::vector<ModuleRange> MachineCode::PartsOf(ModuleRange function) const {
  constexpr size_t kMostParts = 16;
  std::vector parts = {function};
  const auto follow = [&](const Instruction& instruction) {
    if (!tables_ || !instruction.JumpsDirectly() || AnyHolds(parts, instruction.target)) return;
    // The function's frame is in place there, unlike at the target of a tail call.
    const std::optional<Rule> rule = tables_->RuleAt({instruction.target});
    if (!rule || rule->cfa == architecture_.entry_rule.cfa || parts.size() == kMostParts) return;
    if (const auto part = FunctionAt(instruction.target)) parts.push_back(*part);
  };
  // NOLINTNEXTLINE(modernize-loop-convert): it grows meanwhile.
  for (size_t index = 0; index < parts.size(); ++index) ForEachInstruction(parts[index], follow);
  return parts;
}

std::vector<ModuleRange> MachineCode::CalleesOf(ModuleRange function) const {
  constexpr size_t kMostCallees = 64;
  std::vector<ModuleRange> callees;
  ForEachInstruction(function, [&](const Instruction& instruction) {
    if ((instruction.flow != Flow::kCall && !instruction.JumpsDirectly()) ||
        function.Contains(instruction.target) || callees.size() == kMostCallees ||
        AnyHolds(callees, instruction.target)) {
      return;
    }
    if (const auto callee = FunctionAt(instruction.target)) callees.push_back(*callee);
  });
  return callees;
}

}  // namespace cairn
