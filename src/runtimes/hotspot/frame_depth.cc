#include "runtimes/hotspot/frame_depth.h"

#include <absl/container/flat_hash_set.h>

namespace cairn::hotspot {
namespace {

// Absent if the instruction sets the stack pointer in some other way.
std::optional<int64_t> BytesPushedBy(const Instruction& instruction, Register sp) {
  int64_t bytes = 0;
  for (const Effect& effect : instruction.effects) {
    if (effect.target != sp || effect.kind >= Effect::Kind::kStore) continue;
    if (effect.kind != Effect::Kind::kCopy || effect.base != sp) return std::nullopt;
    bytes -= effect.offset;
  }
  return (instruction.clobbered & Bit(sp)) == 0 ? std::optional(bytes) : std::nullopt;
}

}  // namespace

std::optional<int64_t> FrameBytesAt(const Image& code, ModuleAddress start, int64_t full_bytes,
                                    absl::FunctionRef<bool(ModuleAddress)> is_full_after_call) {
  constexpr size_t kMostInstructions = 4000;
  const Architecture& architecture = HostArchitecture();
  absl::flat_hash_set<ModuleAddress> seen;
  bool has_endless_loop = false;
  bool moves_sp = false;
  // Each has what has been pushed since the start.
  for (std::vector pending = {std::pair(start, int64_t{0})}; !pending.empty();) {
    const auto [at, pushed] = pending.back();
    pending.pop_back();
    if (seen.size() == kMostInstructions) return std::nullopt;
    if (!seen.insert(at).second) {
      has_endless_loop = true;
      continue;
    }
    const std::optional<Instruction> instruction = architecture.DecodeAt(code, at);
    if (!instruction) continue;
    if (instruction->flow == Flow::kReturn) return int64_t{sizeof(uint64_t)} - pushed;
    if (instruction->IsCall() && is_full_after_call(instruction->range.end))
      return full_bytes - pushed;
    const std::optional<int64_t> more =
        instruction->IsCall() ? 0 : BytesPushedBy(*instruction, architecture.sp);
    moves_sp |= more != 0;
    if (!more) continue;
    if (instruction->JumpsDirectly()) pending.emplace_back(instruction->target, pushed + *more);
    if (instruction->FallsThrough()) pending.emplace_back(instruction->range.end, pushed + *more);
  }
  // Prologues and epilogues have no loops.
  return has_endless_loop && !moves_sp ? std::optional(full_bytes) : std::nullopt;
}

}  // namespace cairn::hotspot
