#include "capture/kernel_freeze.h"

#include <gtest/gtest.h>
#include <linux/version.h>
#include <sys/utsname.h>

namespace cairn {
namespace {

TEST(KernelFreeze, EachBranchIsSafeFromItsOwnFix) {
  for (const uint32_t version : {KERNEL_VERSION(5, 19, 0), KERNEL_VERSION(6, 1, 35),
                                 KERNEL_VERSION(6, 2, 16), KERNEL_VERSION(6, 3, 9)}) {
    EXPECT_TRUE(HasUserReadDeadlock(version)) << version;
  }
  for (const uint32_t version : {KERNEL_VERSION(5, 18, 19), KERNEL_VERSION(6, 1, 36),
                                 KERNEL_VERSION(6, 3, 10), KERNEL_VERSION(6, 4, 0)}) {
    EXPECT_FALSE(HasUserReadDeadlock(version)) << version;
  }
}

TEST(KernelFreeze, TheRunningKernelIsOfTheBranchThatUnameGives) {
  utsname system{};
  uname(&system);
  const uint32_t version = RunningKernelVersion();
  const std::string branch =
      std::to_string(version >> 16) + "." + std::to_string(version >> 8 & 255);
  EXPECT_TRUE(std::string(system.release).starts_with(branch)) << branch;
}

}  // namespace
}  // namespace cairn
