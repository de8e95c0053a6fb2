#include "unwind/walk/shadow_stack.h"

namespace cairn {

uint64_t SignalToken(ShadowFormat format, ProcessAddress slot) {
  constexpr uint64_t kCetTokenBit = uint64_t{1} << 63;
  constexpr uint64_t kGcsTokenBits = 0xfff;
  return format == ShadowFormat::kCet ? (slot.value + sizeof(uint64_t)) | kCetTokenBit
                                      : slot.value & ~kGcsTokenBits;
}

Walk WalkShadowStack(ShadowFormat format, ProcessAddress pc, ProcessAddress pointer,
                     ProcessAddress limit, const Memory& memory, size_t max_depth) {
  Walk walk{.frames = {{pc}}};
  for (ProcessAddress slot = pointer; slot < limit; slot = slot + sizeof(uint64_t)) {
    const std::optional<uint64_t> word = memory.ReadWord(slot);
    if (word == 0) break;
    if (word == SignalToken(format, slot)) continue;
    if (!word || walk.frames.size() == max_depth) {
      walk.end = word ? StackEnd::kDepthLimit : StackEnd::kUnreadableStack;
      break;
    }
    walk.frames.push_back({ProcessAddress(*word), /*is_return=*/true});
  }
  return walk;
}

}  // namespace cairn
