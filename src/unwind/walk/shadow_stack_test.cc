#include "unwind/walk/shadow_stack.h"

#include <gmock/gmock.h>

namespace cairn {
namespace {

std::vector<uint64_t> ShadowFrames(ShadowFormat format, const std::vector<uint64_t>& words) {
  const ProcessAddress pointer(0x7000'1fd0);
  const Bytes bytes(reinterpret_cast<const uint8_t*>(words.data()),
                    words.size() * sizeof(uint64_t));
  const Walk walk = WalkShadowStack(format, ProcessAddress(0x100), pointer, pointer + bytes.size(),
                                    StackCopy({{pointer, bytes}}, false), kDefaultMaxDepth);
  EXPECT_EQ(walk.end, StackEnd::kRoot);
  std::vector<uint64_t> frames;
  for (const WalkedFrame& frame : walk.frames) frames.push_back(frame.pc.value);
  return frames;
}

TEST(ShadowStack, CetTokenIsTheOldPointerWithTheTopBit) {
  EXPECT_THAT(ShadowFrames(ShadowFormat::kCet, {0x200, 0x300, 0x8000'0000'7000'1fe8, 0x400}),
              testing::ElementsAre(0x100, 0x200, 0x300, 0x400));
}

TEST(ShadowStack, GcsCapIsItsOwnPageAndZeroEnds) {
  EXPECT_THAT(ShadowFrames(ShadowFormat::kGcs, {0x200, 0x7000'1000, 0x300, 0, 0x500}),
              testing::ElementsAre(0x100, 0x200, 0x300));
}

}  // namespace
}  // namespace cairn
