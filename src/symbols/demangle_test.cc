#include "symbols/demangle.h"

#include <gtest/gtest.h>

namespace cairn {
namespace {

TEST(FunctionName, KeepsScopesAndTemplatesOnly) {
  EXPECT_EQ(FunctionName("_ZN2ns3BoxIiE3getEl"), "ns::Box<int>::get");
  EXPECT_EQ(FunctionName("_Z3maxIiET_S0_S0_"), "max<int>");
  EXPECT_EQ(FunctionName("_ZN12_GLOBAL__N_14workEv.isra.0.cold"), "(anonymous namespace)::work");
}

TEST(FunctionName, DropsVersionsAndCloneSuffixes) {
  EXPECT_EQ(FunctionName("memcpy@@GLIBC_2.14"), "memcpy");
  EXPECT_EQ(FunctionName("parse.constprop.0.part.12"), "parse");
  EXPECT_EQ(FunctionName("main.run.func1.2"), "main.run.func1.2");
}

TEST(FunctionName, ReadsRust) {
  EXPECT_EQ(FunctionName("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE"),
            "core::ptr::drop_in_place<u8>");
  EXPECT_EQ(FunctionName("_RNvCs1234_5hello5world"), "hello::world");
}

TEST(FunctionName, LeavesDamageAsItIs) { EXPECT_EQ(FunctionName("_ZN99x"), "_ZN99x"); }

}  // namespace
}  // namespace cairn
