#include <absl/strings/str_split.h>

#include "support/recording.h"

namespace cairn::test {
namespace {

class OldRecordings : public Recording, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Version, OldRecordings, testing::Values(1, 2),
                         testing::PrintToStringParamName());

// These files may never change: what a release stored must open the same in every later one.
TEST_P(OldRecordings, GiveTheSameResults) {
  const std::string stem = SourcePath("tests/recordings/version-" + std::to_string(GetParam()));
  const std::string recording = stem + ".cairn";
  const std::string expected = Must({"cat", stem + ".folded"});
  std::string found;
  for (const absl::string_view line : absl::StrSplit(expected, '\n')) {
    const Words heading = absl::StrSplit(line, ' ');
    if (heading[0] != "#") continue;
    found += std::string(line) + "\n" +
             MustCairn({"export", recording, "--format", "folded", "--event", heading[1],
                        "--weight", heading[2]});
  }
  EXPECT_EQ(found, expected);
  const nlohmann::json info = Json({"info", recording});
  EXPECT_THAT(info["events"], testing::SizeIs(10));
  EXPECT_THAT(info["warnings"], testing::IsEmpty());
}

}  // namespace
}  // namespace cairn::test
