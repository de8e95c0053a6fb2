#include <algorithm>
#include <array>

#include "binary/stub_code.h"

namespace cairn::aarch64 {

// [bti c]; adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716]; br x17
StubCode ReadStub(Bytes code, ModuleAddress address) {
  constexpr uint32_t kLandingPad = 0xd503245f;
  constexpr uint32_t kJumpThroughX17 = 0xd61f0220;
  constexpr size_t kLongest = 6;
  std::array<uint32_t, kLongest> words{};
  ByteReader in(code, "a PLT stub");
  for (uint32_t& word : words) word = in.remaining() >= sizeof word ? in.Read<uint32_t>() : 0;

  const size_t first = words[0] == kLandingPad ? 1 : 0;
  const uint32_t adrp = words[first];
  const uint32_t load = words[first + 1];
  const auto* jump = std::ranges::find(words, kJumpThroughX17);
  if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
      jump == words.end()) {
    return {.size = sizeof(uint32_t)};
  }
  const int64_t pages = static_cast<int32_t>(adrp << 8) >> 13 << 2 | (adrp >> 29 & 3);
  const ModuleAddress page((address.value + first * sizeof(uint32_t)) / kPageBytes * kPageBytes);
  return {.size = (jump - words.begin() + 1) * sizeof(uint32_t),
          .slot = page + pages * kPageBytes + (load >> 10 & 0xfff) * sizeof(uint64_t)};
}

}  // namespace cairn::aarch64
