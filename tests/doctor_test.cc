#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class DoctorOnPrograms : public Recording {
 protected:
  void SetUp() override { NEEDS_PERF_EVENTS(); }

  void ExpectAdvice(const std::string& cause, const std::string& advice) const {
    const nlohmann::json findings = Json({"doctor"})["findings"];
    const auto finding =
        std::ranges::find_if(findings, [&](const auto& found) { return found["cause"] == cause; });
    ASSERT_NE(finding, findings.end()) << findings;
    EXPECT_THAT(finding->at("fix"), HasSubstr(advice));
  }
  void ExpectWhole(uint64_t least = 40) const {
    EXPECT_TRUE(AllMatch(Folded().Physical().With("burn"), "^_start;", least));
  }
  // The recorder stands still until the script has run.
  void RecordLate(const std::string& script, const Words& flags = {}) const {
    Record({"sh", "-c", "kill -STOP $PPID; " + script + "; kill -CONT $PPID"}, flags);
  }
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

TEST_F(DoctorOnPrograms, AccusesNobodyWhenUnwindInfoWasNotAskedFor) {
  Record({Compile({"shapes.c"}), "plain"}, {"--unwinder", "code"});
  EXPECT_THAT(Json({"doctor", "--all"})["findings"].dump(),
              testing::Not(HasSubstr("no_unwind_info")));
}

TEST_F(DoctorOnPrograms, ItsAdviceMakesTheStacksWhole) {
  NEEDS_BPF();
  struct Case {
    std::string shape;
    Words flags;
    std::string cause;
    std::string advice;
    Words advised_flags;
  };
  const Words copy = {"--capture", "copy"};
  const Words kernel = {"--capture", "kernel"};
  for (const auto& [shape, flags, cause, advice, advised_flags] : std::vector<Case>{
           {"untouched", copy, "stack_copy_too_small", "--capture kernel", kernel},
           {"signal-stack", copy, "off_the_stack", "--capture kernel", kernel},
           {"plain", {"--max-depth", "4"}, "depth_limit", "--max-depth", {"--max-depth", "40"}},
           {"plain", {"--unwinder", "fp"}, "no_frame_pointers", "default --unwinder", {}},
           {"plain", {"--unwinder", "pdata"}, "restricted_unwinder", "default --unwinder", {}}}) {
    SCOPED_TRACE(cause);
    Record({Compile({"shapes.c"}), shape, "100"}, flags);
    EXPECT_EQ(Json({"doctor"})["findings"].at(0)["cause"], cause);
    ExpectAdvice(cause, advice);
    Record({"./program", shape, "100"}, advised_flags);
    ExpectWhole();
  }
}

TEST_F(DoctorOnPrograms, ItsAdviceMendsCodeWithoutUnwindInfo) {
  const Words only_cfi = {"--unwinder", "cfi"};
  Record({Compile({"shapes.c"}, {"-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0"}),
          "plain"},
         only_cfi);
  ExpectAdvice("no_unwind_info", "-fasynchronous-unwind-tables");
  Record({Compile({"shapes.c"}, {"-fasynchronous-unwind-tables"}), "plain"}, only_cfi);
  ExpectWhole();
}

TEST_F(DoctorOnPrograms, AccusesNoGoCodeWhenItsTableWasLeftOut) {
  NEEDS_TOOL("go");
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  for (const std::string flags : {"-ldflags=", "-ldflags=-s -w"}) {
    Must({"go", "build", flags, "-o", "program", SourcePath("tests/programs/go/growing.go")});
    Record({"./program"}, {"--unwinder", "cfi"});
    ExpectAdvice("restricted_unwinder", "default --unwinder");
    EXPECT_THAT(MustCairn({"doctor"}), testing::Not(HasSubstr(".cfi")));
  }
}

TEST_F(DoctorOnPrograms, ItsAdviceMendsAMissingBinary) {
  Compile({"shapes.c"});
  RecordLate("./program plain 100; rm program");
  ExpectAdvice("missing_binary", "keep the file");
  Compile({"shapes.c"});
  RecordLate("./program plain 100");
  ExpectWhole();
}

TEST_F(DoctorOnPrograms, ItsAdviceMendsAnOverload) {
  NEEDS_BPF();
  Compile({"shapes.c"});
  RecordLate("./program deep 400");
  ExpectAdvice("overload", "lower -F");
  RecordLate("./program deep 400", {"-F", "30"});
  ExpectWhole(5);
}

TEST_F(DoctorOnPrograms, AnInterpretersShortStackIsWhole) {
  EXPECT_EQ(Json({"doctor", Write("stacks", "<module>;run;work 50\ngc 5\n")})["broken"], 0);
}

TEST_F(DoctorOnPrograms, ChainsThatAreAllStumpsAreBroken) {
  NEEDS_TOOL("perf");
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  // The delay leaves out the loader, which has frame pointers.
  const Words command = {"-e", "cpu-clock:u",         "-D",    "100",
                         "--", Compile({"shapes.c"}), "plain", "400"};
  Must(Words{"perf", "record", "-g"} + command);
  const nlohmann::json chains = Json({"doctor", "perf.data", "--focus", "burn"});
  EXPECT_GT(chains["broken"], 0);
  EXPECT_EQ(chains["broken"], chains["stacks"]);
  Must(Words{"perf", "record"} + command);
  EXPECT_EQ(Json({"doctor", "perf.data"})["broken"], 0);
}

TEST_F(DoctorOnPrograms, AnnotateFindsTheHotLine) {
  Record({Compile({"shapes.c"}, {"-g"}), "plain"});
  EXPECT_THAT(MustCairn({"annotate", "--function", "burn"}),
              AllOf(HasSubstr("BURN_MS"), HasSubstr("add")));
}

}  // namespace
}  // namespace cairn::test
