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

TEST(FunctionName, KeepsOutlinedCodeApartFromItsFunction) {
  EXPECT_EQ(FunctionName("_ZN2ns4workEi._omp_fn.0"), "ns::work._omp_fn.0");
  EXPECT_EQ(FunctionName("_ZN2ns4workEi._omp_fn.1.cold"), "ns::work._omp_fn.1");
  EXPECT_EQ(FunctionName("_Z4workv.omp_outlined"), "work.omp_outlined");
  EXPECT_EQ(FunctionName("_Z5servev.resume"), "serve.resume");
  EXPECT_EQ(FunctionName("_ZN26_$LT$a..B$u20$as$u20$C$GT$3run17h0123456789abcdefE"),
            "<a::B as C>::run");
}

TEST(FunctionName, ReadsD) {
  EXPECT_EQ(FunctionName("_D4shop4Cart5totalMxFiZd"), "shop.Cart.total");
  EXPECT_EQ(FunctionName("_D4shop__T3sumTiZQhFNaNbNiNfiZi"), "shop.sum!(int).sum");
  EXPECT_EQ(FunctionName("_DYNAMIC"), "_DYNAMIC");
}

TEST(FunctionName, TellsTheBodyOfACoroutineFromItsStart) {
  EXPECT_EQ(FunctionName("_Z2coPZ2covE12_Z2cov.Frame.actor"), "co.actor");
}

TEST(FunctionName, ReadsOcaml) {
  EXPECT_EQ(FunctionName("camlShop.my__fn_275"), "Shop.my__fn");
  EXPECT_EQ(FunctionName("camlStdlib__List__fold_left_380"), "Stdlib.List.fold_left");
  EXPECT_EQ(FunctionName("camlStdlib__List.fold_left_380"), "Stdlib.List.fold_left");
  EXPECT_EQ(FunctionName("camlStdlib__$40_196"), "Stdlib.@");
  EXPECT_EQ(FunctionName("camlShop__fun_412"), "Shop.fun_412");
  EXPECT_EQ(FunctionName("camlShop__entry"), "Shop.entry");
  EXPECT_EQ(FunctionName("caml_system__code_begin"), "caml_system__code_begin");
  EXPECT_EQ(FunctionName("camlCase_2"), "camlCase_2");
}

TEST(FunctionName, LeavesDamageAsItIs) { EXPECT_EQ(FunctionName("_ZN99x"), "_ZN99x"); }

}  // namespace
}  // namespace cairn
