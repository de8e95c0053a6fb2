#include "formats/text_input.h"

#include <gtest/gtest.h>

namespace cairn {
namespace {

using namespace std::string_view_literals;

TEST(Utf16, IsReadInEitherOrderAndWithoutHalfPairs) {
  EXPECT_EQ(Utf8FromUtf16(AsBytes("\xff\xfe"
                                  "z\0\xe9\0\x3d\xd8\0\xde"sv)),
            "z\u00e9\U0001F600");
  EXPECT_EQ(Utf8FromUtf16(AsBytes("\xfe\xff\0z\0\xe9\xd8\x3d\xde\0"sv)), "z\u00e9\U0001F600");
  EXPECT_EQ(Utf8FromUtf16(AsBytes("\0\xdex\0\x3d\xd8y\0\x3d\xd8z"sv.substr(0, 11))), "xy");
}

}  // namespace
}  // namespace cairn
