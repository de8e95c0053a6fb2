#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class GeneratedCode : public EachCapture {
 protected:
  // The command gets a /tmp and process IDs of its own, as in a container. Returns the warnings.
  std::string RecordApart(const std::string& script) {
    const Outcome outcome =
        Cairn({"record", "-F", "1999", "--capture", GetParam(), "--", "unshare", "--pid", "--fork",
               "--mount-proc", "sh", "-c", "mount -t tmpfs tmpfs /tmp; " + script});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  }
  void SetUp() override {
    EachCapture::SetUp();
    SKIP_UNLESS(geteuid() == 0, "root, for namespaces");
  }
  void ExpectBothNames() {
    const Stacks stacks = WithoutUnsure(Folded().Physical().With("burn"));
    EXPECT_TRUE(AllMatch(stacks, R"(^_start;.*;main;made \w+_\[j\];burn)"));
    EXPECT_GT(stacks.Count("made first"), 100);
    EXPECT_GT(stacks.Count("made second"), 100);
  }
  void CopyProgram(const std::string& name) {
    Must({"cp", SourcePath("tests/programs/" + name), "."});
  }
};
FOR_EACH_CAPTURE(GeneratedCode);

TEST_P(GeneratedCode, IsNamedByTimeFromAPerfMapOrAJitDump) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  Compile({"x86_64/generator.c"});
  for (const std::string mode : {"map", "dump"}) {
    SCOPED_TRACE(mode);
    EXPECT_THAT(RecordApart("exec ./program " + mode), testing::Not(HasSubstr("perf map")));
    ExpectBothNames();
  }
}

TEST_P(GeneratedCode, WithoutNamesStaysVisibleAndGetsAdvice) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  Compile({"x86_64/generator.c"});
  EXPECT_THAT(RecordApart("mkfifo /tmp/perf-1.map; exec ./program none"),
              HasSubstr("--perf-basic-prof"));
  EXPECT_TRUE(AllMatch(WithoutUnsure(Folded().Physical().With("burn")),
                       R"(^_start;.*;main;[^;]+_\[j\];burn)", 200));
}

TEST_P(GeneratedCode, AnotherUsersPerfMapIsRefused) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  Compile({"x86_64/generator.c"});
  EXPECT_THAT(
      RecordApart("chmod 755 /tmp; install -o 65534 /dev/null /tmp/perf-1.map; exec ./program map"),
      HasSubstr("not the process's owner's"));
  EXPECT_EQ(Folded().Count("made "), 0);
}

TEST_P(GeneratedCode, NodeReachesItsNativeRoot) {
  NEEDS_TOOL("node");
  CopyProgram("hot.js");
  RecordApart("exec node --perf-basic-prof - <hot.js");
  const Stacks stacks = Folded().Physical().With("hotLoop");
  EXPECT_GT(stacks.Count(), 200);
  EXPECT_GE(stacks.Count("^_start;"), stacks.Count() * 0.98) << stacks.With("broken").Heaviest();
}

TEST_P(GeneratedCode, JvmReachesItsNativeRoot) {
  NEEDS_TOOL("javac");
  Must({"javac", "-d", ".", SourcePath("tests/programs/Hot.java")});
  Must({"jar", "cfe", "hot.jar", "Hot", "Hot.class"});
  RecordApart(
      "cp hot.jar /tmp; cd /tmp; exec java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
      "-XX:CompileCommand=exclude,Hot.interpreted -jar hot.jar");
  const Stacks stacks = Folded().Physical().With(R"(Hot\.hotLoop)");
  EXPECT_GT(stacks.Count(R"(Hot\.compiled[^;]*;Interpreter)"), 100) << stacks.Heaviest();
  const std::string whole =
      R"(^clone3?;.*JavaMain;.*call_helper;([^;]*_\[j\];){4}long Hot\.hotLoop)";
  // The copy capture marks the samples from before it has seen the code stay as it is.
  const uint64_t unsure =
      InKernel()
          ? 0
          : Json({"info", "--focus", "/hotLoop/"})["stacks"]["causes"].value("changed_code", 0);
  EXPECT_LT(unsure, stacks.Count() / 2);
  EXPECT_GE(stacks.Count(whole), (stacks.Count() - unsure) * 0.98)
      << stacks.Without(whole).Heaviest();
}

}  // namespace
}  // namespace cairn::test
