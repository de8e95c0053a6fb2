#include "analysis/heap/rust_library.h"

#include <gtest/gtest.h>

namespace cairn {
namespace {

TEST(RustLibrary, IsKnownInEverySpelling) {
  for (const char* name :
       {"alloc::str::<impl str>::repeat", "<str>::to_uppercase", "<[&str]>::join::<&str>",
        "<hashbrown::raw::RawTable<(app::Key, u8)>>::reserve_rehash", "__rustc::__rust_alloc",
        "<T as alloc::string::ToString>::to_string", "<&mut [u8] as std::io::Write>::write",
        "<alloc::vec::Vec<app::Node> as core::clone::Clone>::clone",
        "<app::Node as <[_]>::to_vec_in::ConvertVec>::to_vec::<alloc::alloc::Global>",
        "<app::Node as alloc::vec::spec_from_elem::SpecFromElem>::from_elem",
        "<<std::sync::Once>::call_once<fn() -> u8>::{closure#0} as core::ops::FnOnce<()>>::call"}) {
    EXPECT_TRUE(IsInRustLibrary(name)) << name;
  }
}

TEST(RustLibrary, LeavesOutWhatTheProgramImplements) {
  for (const char* name :
       {"app::main", "main", "<unknown>", "<app::Node>::new",
        "<&app::Node as core::fmt::Debug>::fmt", "<app::Node as core::clone::Clone>::clone",
        "<str as app::Shout>::shout", "<alloc::vec::Vec<T> as app::Grow>::grow",
        "<<app::Node>::new::{closure#0}>::call", "allocator::get", "<::", "<<<<::>",
        "Pool<std::string>::get"}) {
    EXPECT_FALSE(IsInRustLibrary(name)) << name;
  }
}

}  // namespace
}  // namespace cairn
