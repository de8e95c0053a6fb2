#include "capture/bpf/x86_64/entry_code.h"

#include <gtest/gtest.h>

namespace cairn {
namespace {

TEST(EntryCode, RegistersCountOnlyOnceAllArePushed) {
  constexpr uint64_t kKernel = 0x10;
  constexpr uint64_t kUser = 0x33;
  constexpr uint64_t kTop = 0xffffc90000a44000;
  constexpr uint64_t kSaved = kTop - 168;
  constexpr uint64_t kUserStack = 0x7ffc12345678;
  EXPECT_FALSE(cairn_is_entering_kernel(kUser, kUserStack, kSaved));
  EXPECT_TRUE(cairn_is_entering_kernel(kKernel, kUserStack, kSaved));
  EXPECT_TRUE(cairn_is_entering_kernel(kKernel, 0xfffffe0000037fd8, kSaved));  // The CPU's own.
  EXPECT_TRUE(cairn_is_entering_kernel(kKernel, 0x8000000112346001, kSaved));  // For CR3.
  for (uint64_t sp = kTop; sp > kSaved; sp -= 8)
    EXPECT_TRUE(cairn_is_entering_kernel(kKernel, sp, kSaved)) << kTop - sp;
  // The last is on a stack for interrupts, which is entered later.
  for (const uint64_t sp : {kSaved, kSaved - 8, kSaved - 8000, kTop + 0x8000})
    EXPECT_FALSE(cairn_is_entering_kernel(kKernel, sp, kSaved)) << sp;
}

}  // namespace
}  // namespace cairn
