#include <absl/strings/str_split.h>

#include "support/recording.h"

namespace cairn::test {
namespace {

using OldRecordings = Recording;

// Neither file may ever change: what a release stored must open the same in every later one.
TEST_F(OldRecordings, Version1GivesTheSameResults) {
  const std::string recording = SourcePath("tests/recordings/version-1.cairn");
  const std::string expected = Must({"cat", SourcePath("tests/recordings/version-1.folded")});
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
