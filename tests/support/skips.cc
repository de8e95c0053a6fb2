// With CAIRN_NO_SKIPS set, as it is in CI, a test that skips fails, unless it lacks hardware.
// Otherwise a tool that could not be installed would turn its tests off, and nobody would notice.
#include <cstdlib>

#include "support/programs.h"

namespace cairn::test {
namespace {

class SkipsFail : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    const testing::TestResult& result = *test.result();
    for (int i = 0; result.Skipped() && i < result.total_part_count(); ++i) {
      const testing::TestPartResult& part = result.GetTestPartResult(i);
      const std::string reason = part.message();
      if (!part.skipped() || reason.starts_with(kLacksHardware)) continue;
      ADD_FAILURE() << "CAIRN_NO_SKIPS is set, and this test " << reason;
    }
  }
};

[[maybe_unused]] const bool kSkipsFail = [] {
  if (std::getenv("CAIRN_NO_SKIPS") == nullptr) return false;
  testing::UnitTest::GetInstance()->listeners().Append(new SkipsFail);
  return true;
}();

}  // namespace
}  // namespace cairn::test
