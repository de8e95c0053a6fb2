#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

namespace cairn::test {

// Checks a RapidCheck property, with a fixed seed unless RC_PARAMS gives another.
template <typename Property>
void ExpectProperty(const Property& property) {
  setenv("RC_PARAMS", "seed=1", /*replace=*/0);
  EXPECT_TRUE(rc::check(property));
}

}  // namespace cairn::test
