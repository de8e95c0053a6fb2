#include "unwind/fast/native_fast_walker.h"

#include <algorithm>
#include <array>

#include "unwind/fast/fast_walk_state.h"

struct cairn::NativeFastWalker::State : cairn_fast_walk {
  const Memory* memory = nullptr;
  std::array<__u64, CAIRN_FAST_MAX_DEPTH> frames{};
};

// NOLINTNEXTLINE(readability-identifier-naming): the C header expects this name.
static int cairn_fast_read(cairn_fast_walk* walk, __u64 address, __u64* word) {
  const auto* state = static_cast<cairn::NativeFastWalker::State*>(walk);
  const std::optional<uint64_t> read = state->memory->ReadWord(cairn::ProcessAddress(address));
  *word = read.value_or(0);
  return read ? 0 : 1;
}

#include "unwind/fast/fast_walker.h"

namespace cairn {

WalkedFrame UnpackFrame(uint64_t packed) {
  return {ProcessAddress(packed & CAIRN_FRAME_PC_MASK), (packed & CAIRN_FRAME_EXACT) == 0,
          static_cast<FrameSource>((packed & ~CAIRN_FRAME_EXACT) >> CAIRN_FRAME_SOURCE_SHIFT)};
}

NativeFastWalker::NativeFastWalker(const cairn_fast_tables& tables)
    : tables_(tables), state_(std::make_unique<State>()) {}

NativeFastWalker::~NativeFastWalker() = default;

std::optional<Walk> NativeFastWalker::WalkStack(const Registers& registers, const Memory& memory,
                                                uint32_t generation, size_t max_depth) {
  state_->memory = &memory;
  state_->pc = registers.Get(HostArchitecture().pc).value_or(0);
  state_->unknown = 0;
  for (Register number = 0; number < CAIRN_FAST_REGISTERS; ++number) {
    state_->registers[number] = registers.Get(number).value_or(0);
    if (!registers.Get(number)) state_->unknown |= Bit(number);
  }
  cairn_fast_context context{&tables_, state_.get(), state_->frames.data()};
  const cairn_fast_result result = cairn_fast_walk_stack(
      &context, generation, std::min<size_t>(max_depth, CAIRN_FAST_MAX_DEPTH));
  if (result == CAIRN_FAST_UNFINISHED) return std::nullopt;
  Walk walk{.end = result == CAIRN_FAST_WHOLE ? StackEnd::kRoot : StackEnd::kDepthLimit};
  std::ranges::transform(std::span(state_->frames).first(state_->depth),
                         std::back_inserter(walk.frames), UnpackFrame);
  return walk;
}

}  // namespace cairn
