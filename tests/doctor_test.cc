#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class DoctorOnPrograms : public Recording {
 protected:
  void SetUp() override { NEEDS_PERF_EVENTS(); }
};

TEST_F(DoctorOnPrograms, NamesTheAssemblyInLibjpeg) {
  NEEDS_TOOL("djpeg");
  std::string image = "P6 2048 2048 255\n";
  for (uint32_t i = 0; i < 2048 * 2048 * 3; ++i) image += static_cast<char>(i / 97 + i % 3 * 50);
  Must({"cjpeg", "-outfile", "image.jpg", Write("image.ppm", image)});
  const Words decode = {"sh", "-c",
                        "for i in $(seq 15); do djpeg -outfile /dev/null image.jpg; done"};
  for (const std::string unwinder : {"cfi", "auto"}) {
    Record(decode, {"--unwinder", unwinder});
    const nlohmann::json finding = Json({"doctor"})["findings"].at(0);
    EXPECT_THAT(finding["module"], HasSubstr("libjpeg"));
    EXPECT_EQ(finding["cause"], "no_unwind_info");
    EXPECT_EQ(finding["repaired"], unwinder == "auto");
    EXPECT_THAT(finding.dump(), AllOf(HasSubstr("CFI is missing"), HasSubstr("SIMD"),
                                      HasSubstr("binary confirms"), HasSubstr("  .cfi_startproc")));
  }
}

TEST_F(DoctorOnPrograms, FindsNothingInAHealthyRecording) {
  Record({Compile({"shapes.c"}), "plain"});
  EXPECT_THAT(MustCairn({"doctor"}), HasSubstr("No findings."));
}

TEST_F(DoctorOnPrograms, GivesTheDirectivesWhileTheBinaryIsAtHand) {
  Record({Compile({"labels.c"}), "broken"}, {"--unwinder", "cfi"});
  const nlohmann::json finding = Json({"doctor"})["findings"].at(0);
  EXPECT_EQ(finding["function"], "opaque");
  EXPECT_THAT(finding["directives"].dump(), HasSubstr(".cfi_def_cfa_offset 24"));
  Compile({"shapes.c"});
  EXPECT_TRUE(Json({"doctor"})["findings"].at(0)["directives"].empty());
}

TEST_F(DoctorOnPrograms, DoesNotBlameABinaryThatHasUnwindInfo) {
  Record({Compile({"shapes.c"}), "plain"}, {"--unwinder", "pdata"});
  EXPECT_THAT(Json({"doctor"})["findings"].at(0)["fix"], HasSubstr("default --unwinder"));
}

TEST_F(DoctorOnPrograms, AnnotateFindsTheHotLine) {
  Record({Compile({"shapes.c"}, {"-g"}), "plain"});
  EXPECT_THAT(MustCairn({"annotate", "--function", "burn"}),
              AllOf(HasSubstr("BURN_MS"), HasSubstr("add")));
}

}  // namespace
}  // namespace cairn::test
