// What must hold for each HotSpot.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "support/heap.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class JavaRecording : public HeapRecording {
 protected:
  virtual std::string Java() const { return "java"; }
  void SetUp() override {
    NEEDS_BPF();
    NEEDS_TOOL("javac");
    NEEDS_TOOL(Java());
    Must({"javac", "-d", ".", SourcePath("tests/programs/java/Scenes.java")});
  }

  Words Scene(const std::string& name, int count, const Words& flags = {}) const {
    return Words{Java()} + flags + Words{"Scenes", name, std::to_string(count)};
  }

  Words Crossing(const Words& flags = {}) const {
    Must({"javac", "-d", ".", SourcePath("tests/programs/java/Crossing.java")});
    const std::string include = Must(
        {"sh", "-c", R"sh(printf %s "$(dirname "$(realpath "$(which javac)")")"/../include)sh"});
    return Words{Java()} + flags +
           Words{"Crossing", Compile({"java/crossing.c"}, {"-shared", "-fPIC", "-I" + include,
                                                           "-I" + include + "/linux"})};
  }

  // The scene writes Java's own trace of each marker.
  void ExpectTracesAtMarkers(const Words& scene, size_t count) const {
    Record(scene, {"--stackwalk", "syscalls:sys_enter_sched_yield"});
    const nlohmann::json dump =
        Json({"dump", "--frames", "runtime", "--focus", "java.lang.Thread.yield"});
    const Words truth = absl::StrSplit(Read("traces.txt"), '\n', absl::SkipEmpty());
    ASSERT_EQ(truth.size(), count);
    ASSERT_EQ(dump["events"].size(), count);
    for (size_t index = 0; index < count; ++index) {
      Words frames;
      for (const nlohmann::json& frame : dump["events"][index]["stack"]) {
        const std::string name = frame["function"];
        if (frames.empty() && name != "Scenes.mark") continue;
        frames.insert(frames.begin(), fmt::format("{}:{}", name, frame.value("line", 0)));
      }
      ASSERT_EQ(absl::StrJoin(frames, ";"), truth[index]) << index;
    }
  }

  void ExpectThreeToOne() const {
    const Stacks stacks = Folded().Physical().With("Scenes.stir");
    const std::string callers =
        R"(^_*clone3?;.*;JavaMain;.*;Scenes.main_\[java\];.*;Scenes.split_\[java\];)";
    const auto heavy =
        static_cast<double>(stacks.Count(callers + R"(Scenes.heavy_\[java\];Scenes.stir)"));
    const auto light =
        static_cast<double>(stacks.Count(callers + R"(Scenes.light_\[java\];Scenes.stir)"));
    EXPECT_GT(light, 100) << stacks.Heaviest();
    EXPECT_NEAR(heavy / (heavy + light), 0.75, 0.06);
    EXPECT_GE(heavy + light, 0.99 * static_cast<double>(stacks.Count())) << stacks.Heaviest();
  }
};

class EachJava : public JavaRecording, public testing::WithParamInterface<std::string> {
 protected:
  std::string Java() const override {
    return GetParam() == "debian" ? "java" : "java-" + GetParam();
  }
};
INSTANTIATE_TEST_SUITE_P(Java, EachJava, testing::Values("debian", "21", "25"),
                         [](const auto& version) { return version.param; });

TEST_P(EachJava, FramesAndLinesAreThoseOfItsOwnTraces) {
  ExpectTracesAtMarkers(Scene("oracle", 10'000), 10'000);
}

TEST_P(EachJava, SplitsTimeUnderTheRightCallers) {
  Record(Scene("split", 1500));
  ExpectThreeToOne();
}

TEST_P(EachJava, DoesSoInAJvmThatWasRunning) {
  Child running(Scene("split", 60'000), folder_);
  ASSERT_TRUE(running.AwaitOutput("waiting"));
  MustCairn({"record", "-d", "1.5", "-p", std::to_string(running.pid())});
  ExpectThreeToOne();
}

TEST_P(EachJava, AnUnloadedClassNeverLendsItsName) {
  for (const std::string counters : {"-XX:+UsePerfData", "-XX:-UsePerfData"}) {
    Record(Scene("unloads", 150, {counters, "-XX:+UseSerialGC"}), {"-F", "5000"});
    const Stacks stacks = Folded({"--frames", "runtime"}).Without(R"(\[broken\])");
    EXPECT_TRUE(AllMatch(stacks.With(R"(Scenes.even_\[java\];.*Scenes.stir)"),
                         R"(even_\[java\];Scenes\$Passing\d{3}[02468]\.run_)", 100));
    EXPECT_TRUE(AllMatch(stacks.With(R"(Scenes.odd_\[java\];.*Scenes.stir)"),
                         R"(odd_\[java\];Scenes\$Passing\d{3}[13579]\.run_)", 100));
  }
}

TEST_P(EachJava, ARedefinedClassNeverLendsItsName) {
  Must({"javac", "-d", ".", SourcePath("tests/programs/java/Redefining.java")});
  Write("manifest", "Premain-Class: Redefining\nCan-Redefine-Classes: true\n");
  Must({"jar", "cfm", "agent.jar", "manifest", "Redefining.class"});
  Record({Java(), "-Xint", "-javaagent:agent.jar", "Redefining"}, {"-F", "2000"});
  const Stacks stacks = Folded({"--frames", "runtime"}).Without(R"(\[broken\])").With(R"(\.work_)");
  EXPECT_TRUE(AllMatch(stacks.With("Redefining.even_"), R"(\$Even.work_)", 200));
  EXPECT_TRUE(AllMatch(stacks.With("Redefining.odds_"), R"(\$Odds.work_)", 200));

  const Outcome uncounted = Cairn({"record", "-F", "2000", "--", Java(), "-Xint",
                                   "-XX:-UsePerfData", "-javaagent:agent.jar", "Redefining"});
  ASSERT_EQ(uncounted.status, 0) << uncounted.err;
  // A stripped JVM is refused as it starts. Another is read until its first redefinition.
  if (uncounted.err.find("nothing shows whether a class is redefined") == std::string::npos) {
    EXPECT_GT(Folded().Count("unread Java frames"), 500);
  }
  EXPECT_GT(Folded().Count(), 1000);
  EXPECT_EQ(Folded().Without(R"(\[broken\])").Count(R"(even_.*Odds.work_|odds_.*Even.work_)"), 0);
}

// A wrapper's last instructions have the frame pointer of the interpreted method further out.
TEST_P(EachJava, ANativeMethodKeepsItsCallers) {
  Record(Scene("natives", 1500,
               {"-XX:TieredStopAtLevel=1", "-XX:CompileCommand=exclude,Scenes::outerOfNative"}),
         {"-F", "5000"});
  EXPECT_TRUE(AllMatch(
      Folded({"--frames", "runtime"}).Without(R"(\[broken\])").With("Runtime.freeMemory"),
      R"(;Scenes.outerOfNative_\[java\];Scenes.innerOfNative_\[java\];java.lang.Runtime.freeMemory)",
      1000));
}

TEST_P(EachJava, CallsThroughCKeepTheirPlacesAndThreadsTheirNames) {
  for (const std::string collector : {"-XX:+UseG1GC", "-XX:+UseZGC"}) {
    Record(Crossing({collector}));
    EXPECT_TRUE(AllMatch(Folded().Physical().Without(R"(\[broken\])").With("Crossing.back_"),
                         R"(Crossing.work_\[java\];Crossing.cross_\[java\];Java_Crossing_cross;)"
                         R"(jni_CallStaticVoidMethod;.*Crossing.back_)",
                         200));
    EXPECT_THAT(MustCairn({"table", "--by", "thread"}), HasSubstr("a-worker-with-a-long-name-7"));
  }
}

TEST_P(EachJava, AllocationsHaveFrames) {
  ASSERT_EQ(Trace(Crossing()).status, 0);
  const Stacks stacks = Folded({"--weight", "outstanding"}).Without(R"(\[broken\])");
  EXPECT_GE(stacks.Count(R"(Crossing.work_\[java\];Crossing.cross_\[java\];Java_Crossing_cross)"),
            4'242'424)
      << stacks.Heaviest();
}

class EachJavaFrom21 : public EachJava {};
INSTANTIATE_TEST_SUITE_P(Java, EachJavaFrom21, testing::Values("21", "25"),
                         [](const auto& version) { return version.param; });

TEST_P(EachJavaFrom21, AResumedVirtualThreadHasAllItsFrames) {
  Record({Java(), SourcePath("tests/programs/java/Virtual.java")});
  const Stacks stacks = Folded({"--frames", "runtime"}).With("Virtual.stir");
  const std::string all = R"(Virtual.task_\[java\](;Virtual.descend_\[java\]){21};)";
  EXPECT_TRUE(AllMatch(stacks.Without(R"(\[broken\])"), all, 100));
  EXPECT_GT(stacks.Count("Virtual.after"), 100);
  EXPECT_LE(stacks.Count(R"(\[broken\])"), stacks.Count() / 100) << stacks.Heaviest();
}

using JavaReading = JavaRecording;

TEST_F(JavaReading, WaitsHaveFrames) {
  Must({"javac", "-d", ".", SourcePath("tests/programs/Parked.java")});
  Record({Java(), "Parked"}, {"--stackwalk", "CSwitch"});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("Unsafe_Park"),
                       R"(^_*clone3?;.*Unsafe.park_\[java\];Unsafe_Park)", 80));
}

TEST_F(JavaReading, APerfMapStillNamesTheNativeFrames) {
  Record(Scene("split", 700, {"-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"}));
  EXPECT_GT(Folded({"--frames", "native"}).Count(R"((void|long) Scenes\.[^;]*_\[j\])"), 300);
  EXPECT_EQ(Folded({"--frames", "native"}).Count(R"(_\[java\])"), 0);
  std::filesystem::remove(
      fmt::format("/tmp/perf-{}.map", Json({"info"})["processes"][0]["pid"].get<int>()));
}

TEST_F(JavaReading, ExportsCarryTheFrames) {
  Record(Scene("split", 300));
  const uint64_t count = Folded().Count(R"(Scenes.stir_\[java\])");
  EXPECT_GT(count, 100);
  for (const std::string format : {"folded", "pprof", "firefox"}) {
    MustCairn({"export", "--format", format, "-o", "exported"});
    EXPECT_EQ(Folded({"exported"}).Count(R"(Scenes.stir_\[java\])"), count) << format;
  }
}

TEST_F(JavaReading, IsRefusedWhereNothingCountsUnloadings) {
  const Outcome outcome = Cairn(Words{"record", "--"} +
                                Scene("split", 300, {"-XX:+UseShenandoahGC", "-XX:-UsePerfData"}));
  EXPECT_THAT(outcome.err, HasSubstr("nothing shows when classes are unloaded"));
  EXPECT_EQ(Folded().Count(R"(_\[java\])"), 0);
}

TEST_F(JavaReading, WithoutTheKernelCaptureOneLineSaysWhy) {
  const Outcome outcome = Cairn(Words{"record", "--capture", "copy", "--"} + Scene("split", 100));
  EXPECT_THAT(outcome.err, HasSubstr("the Java frames of"));
  EXPECT_EQ(Folded().Count(R"(_\[java\])"), 0);
}

}  // namespace
}  // namespace cairn::test
