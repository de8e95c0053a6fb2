#include "capture/sites/usdt_notes.h"

#include <fmt/core.h>

#include "support/programs.h"

namespace cairn {
namespace {

// Each value as "BYTES[s] BASE INDEX SHIFT OFFSET [loaded]", with DWARF's numbers for registers.
test::Words PlacesOf(const std::string& operands) {
  test::Words texts;
  for (const SiteValue& value :
       ParseOperands({.operands = operands}, *ElfImage::Open("/proc/self/exe"))) {
    const cairn_site_value& at = value.place;
    texts.push_back(!value.is_known
                        ? "unknown"
                        : fmt::format("{}{} {} {} {} {}{}", value.type.bytes,
                                      value.type.is_signed ? "s" : "", at.base, at.index, at.shift,
                                      at.offset, at.loaded_bytes != 0 ? " loaded" : ""));
  }
  return texts;
}

TEST(UsdtOperands, AreReadInEachOfTheAssemblersForms) {
#ifdef __x86_64__
  EXPECT_THAT(
      PlacesOf("-4@%edi 1@%r9b 2@%ax 8@-24(%rbp) -2@(%rbx,%rdx,8) 4@$-5 8f@%xmm0 1@%ah "
               "8@no_such_name(%rip)"),
      testing::ElementsAre("4s 5 255 0 0", "1 9 255 0 0", "2 0 255 0 0", "8 6 255 0 -24 loaded",
                           "2s 3 1 3 0 loaded", "4 255 255 0 -5", "unknown", "unknown", "unknown"));
#else
  EXPECT_THAT(PlacesOf("-4@x3 8@[sp, 24] 4@5 8@[x1, x2] 8f@d0"),
              testing::ElementsAre("4s 3 255 0 0", "8 31 255 0 24 loaded", "4 255 255 0 5",
                                   "8 1 2 0 0 loaded", "unknown"));
#endif
}

}  // namespace
}  // namespace cairn
