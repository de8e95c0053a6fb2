#include "unwind/walk/prologue.h"

#include <algorithm>
#include <deque>

namespace cairn {

bool LeadsToPrologue(const Image& image, const Architecture& architecture, ModuleAddress address) {
  constexpr int kMostInstructions = 200;
  std::deque<ModuleAddress> pending = {address};
  for (int count = 0; count < kMostInstructions && !pending.empty(); ++count, pending.pop_front()) {
    const std::optional<Instruction> instruction = architecture.DecodeAt(image, pending.front());
    if (!instruction || instruction->IsCall()) continue;
    const auto has = [&](Register target, bool store) {
      return std::ranges::any_of(instruction->effects, [&](const Effect& effect) {
        return effect.target == target && (effect.kind == Effect::Kind::kStore) == store &&
               effect.kind != Effect::Kind::kCompare;
      });
    };
    if (has(architecture.sp, false) || (instruction->clobbered & Bit(architecture.sp)) != 0) {
      if (has(architecture.fp, true)) return true;
      continue;
    }
    if (instruction->FallsThrough()) pending.push_back(instruction->range.end);
    if (instruction->JumpsDirectly()) pending.push_back(instruction->target);
  }
  return false;
}

}  // namespace cairn
