#include "unwind/x86_64/common_instructions.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "unwind/x86_64/decoder.h"

namespace cairn::x86_64 {
namespace {

// Every opcode and ModRM byte, under no prefix and under several, with random bytes after them.
TEST(CommonInstructions, DecodeAsZydisDoes) {
  constexpr ModuleAddress kAddress(0x401000);
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  size_t common = 0;
  for (const uint8_t rex : {0, 0x40, 0x41, 0x42, 0x44, 0x48, 0x4d, 0x4f}) {
    for (unsigned number = 0; number < 0x200 * 0x100; ++number) {
      std::array<uint8_t, 15> code{};
      // Zeros are special in several places.
      for (uint8_t& byte : code) byte = random() % 3 == 0 ? 0 : random();
      auto* next = code.begin();
      if (rex != 0) *next++ = rex;
      if (number >= 0x10000) *next++ = 0x0f;
      *next++ = number >> 8;
      *next = number;
      Instruction quick{.range = {kAddress}};
      if (!DecodeCommon(code, quick)) continue;
      ++common;
      ASSERT_TRUE(DecodeAny(code, kAddress) == quick) << Disassemble(code, kAddress);
    }
  }
  EXPECT_GT(common, 200'000U);
}

}  // namespace
}  // namespace cairn::x86_64
