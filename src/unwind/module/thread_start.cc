#include "unwind/module/thread_start.h"

namespace cairn {
namespace {

// Where the code goes if the result of the system call that ends at `at` is zero.
std::optional<ModuleAddress> PathOfZero(const Image& image, const Architecture& architecture,
                                        ModuleAddress at) {
  for (int count = 0; count < 2; ++count) {
    const std::optional<Instruction> instruction = architecture.DecodeAt(image, at);
    if (!instruction) break;
    if (instruction->condition == Instruction::Condition::kEqual) return instruction->target;
    at = instruction->range.end;
    if (instruction->condition == Instruction::Condition::kNotEqual) return at;
    if (instruction->flow != Flow::kNext) break;
  }
  return std::nullopt;
}

// A new thread calls the function that it was given, and then exits by a system call.
std::optional<ModuleRange> CallAndExit(const Image& image, const Architecture& architecture,
                                       ModuleAddress start) {
  constexpr int kLongestStart = 12;
  bool called = false;
  ModuleAddress at = start;
  for (int count = 0; count < kLongestStart; ++count) {
    const std::optional<Instruction> instruction = architecture.DecodeAt(image, at);
    if (!instruction) break;
    at = instruction->range.end;
    if (instruction->is_system_call && called) return ModuleRange{start, at + 1};
    if (instruction->flow == Flow::kIndirectCall && !std::exchange(called, true)) continue;
    if (instruction->flow != Flow::kNext || instruction->is_system_call) break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ModuleRange> FindThreadStart(const Image& image, const Architecture& architecture,
                                           ModuleAddress address) {
  constexpr uint64_t kFarthest = 48;
  for (uint64_t back = 0; back <= kFarthest; ++back) {
    if (!architecture.FollowsSystemCall(image, address - back)) continue;
    const std::optional<ModuleAddress> start = PathOfZero(image, architecture, address - back);
    if (auto range = start ? CallAndExit(image, architecture, *start) : std::nullopt) return range;
  }
  return std::nullopt;
}

}  // namespace cairn
