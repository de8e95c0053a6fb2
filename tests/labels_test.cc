#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

// "_L" stands for the suffix of a label.
std::string Pattern(std::string text) {
  for (size_t at = 0; (at = text.find("_L")) != std::string::npos;)
    text.replace(at, 2, R"(_\[l\])");
  return text;
}

class Labels : public EachCapture {
 protected:
  void ExpectNesting(const std::string& program) {
    Record({program});
    const Stacks stacks = Folded().Physical();
    EXPECT_TRUE(AllMatch(
        stacks.With("spin"),
        Pattern("start_thread;outer;First label_L;middle;inner;Second_L;Third_L;Fourth_L;spin"),
        50));
    EXPECT_TRUE(AllMatch(stacks.With("unlabelled"), ";outer;unlabelled", 30));
    EXPECT_EQ(stacks.With("outer").Count("Main thread|Thrown past"), 0);
  }

  std::string Build(const Words& flags = {}, const std::string& output = "program") {
    return Compile({"labels.c"}, Words{"-Wall", "-Wextra", "-Werror"} + flags, output);
  }
};
FOR_EACH_CAPTURE(Labels);

TEST_P(Labels, SitUnderTheFunctionThatPushedThem) {
  ExpectNesting(Build(InKernel() ? Words{"-DUNTOUCHED_BYTES=20000"} : Words{}));
  EXPECT_EQ(Json({"doctor"})["broken"], 0);
  EXPECT_EQ(Folded({"--addresses"}).Count("Second"), 0);
}

TEST_P(Labels, InCppWithClang) {
  NEEDS_TOOL("clang++-19");
  ExpectNesting(Compile({"labels.c"}, {"-Wno-deprecated"}, "program", "clang++-19"));
}

TEST_P(Labels, InALibrary) {
  Must({"gcc", Build({"-shared", "-fPIC", "-Wl,--gc-sections"}, "library.so"), "-o", "launcher"});
  ExpectNesting(Path("launcher"));
}

TEST_P(Labels, InALeafFunction) {
  Record({Build(), "leaf"});
  const Stacks stacks = Folded().Physical().With("main;leaf");
  EXPECT_GT(stacks.Count(Pattern("main;leaf;In a leaf_L")), stacks.Count() * 0.9);
}

TEST_P(Labels, OneForEachLevelOfARecursion) {
  Record({Build(), "deep"});
  EXPECT_TRUE(
      AllMatch(Folded().Physical().With("spin"), Pattern("main;(recurse;Level_L;){300}spin"), 50));
}

TEST_P(Labels, SurviveABrokenWalk) {
  Record({Build(), "broken"}, {"--unwinder", "cfi"});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("opaque"),
                       Pattern(R"(^\[broken\];Task_L;Decoding_L;opaque$)"), 50));
}

TEST_P(Labels, SurviveTheDepthLimit) {
  Record({Build()}, {"--max-depth", "3"});
  EXPECT_TRUE(AllMatch(
      Folded().Physical().With("spin$"),
      Pattern(R"(^\[broken\];First label_L;middle;inner;Second_L;Third_L;Fourth_L;spin)"), 50));
}

using LabelsInKernel = Recording;

TEST_F(LabelsInKernel, WithFramePointersAlone) {
  NEEDS_BPF();
  Record({Compile({"labels.c"}, {"-fno-omit-frame-pointer"})}, {"--unwinder", "fp"});
  // On aarch64, GCC puts a function's variables above its frame record, as if they were the
  // caller's.
  const char* frames = kMachineFolder == "aarch64/"
                           ? "First label_L;outer;middle;Second_L;Third_L;Fourth_L;inner;spin"
                           : "outer;First label_L;middle;inner;Second_L;Third_L;Fourth_L;spin";
  EXPECT_TRUE(AllMatch(Folded().Physical().With("spin$"), Pattern(frames), 50));
  Record({Compile({"labels.c"}), "broken"}, {"--unwinder", "fp"});
  EXPECT_TRUE(
      AllMatch(Folded().Physical().With("opaque"), Pattern("Task_L;Decoding_L;opaque"), 50));
}

}  // namespace
}  // namespace cairn::test
