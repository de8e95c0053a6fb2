#include "audit/verify/host.h"
#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class Verify : public Recording {
 protected:
  nlohmann::json Report(const Words& flags, const Words& command) const {
    MustCairn(Words{"verify", "--json", "-o", "report.json"} + flags + Words{"--"} + command);
    nlohmann::json report = nlohmann::json::parse(Read("report.json"));
    for (const nlohmann::json& score : report["unwinders"]) {
      EXPECT_EQ(score.value("right", 0) + score.value("cut", 0) + score.value("wrong", 0),
                report["steps"]);
    }
    for (const auto& score : nlohmann::json(report["unwinders"])) report[score["name"]] = score;
    return report;
  }

  std::string Control(const Words& flags = {}) const {
    return Compile({"control.cpp"}, Words{"-std=c++20", "-Wl,-z,now"} + flags);
  }

  static bool Blames(const nlohmann::json& score, const std::string& function,
                     const std::string& cause) {
    return std::ranges::any_of(score["functions"], [&](const nlohmann::json& row) {
      return row.value("function", "").find(function) != std::string::npos &&
             row.value("cause", "").starts_with(cause);
    });
  }
};

class VerifyControlFlow : public Verify, public testing::WithParamInterface<std::string> {
 protected:
  static int MostCut(int steps) {
    const bool is_arm = kMachineFolder == "aarch64/";
    // There, a static glibc enters main through two instructions that its CFI calls a root.
    if (GetParam() == "exec") return is_arm ? 2 : 0;
    // These overwrite their own return address; on aarch64, long before they leave.
    const bool overwrites =
        GetParam() == "jump_from_handler" || GetParam() == "longjmp" || GetParam() == "throw";
    return overwrites ? steps / (is_arm ? 10 : 100) : 0;
  }
};

TEST_P(VerifyControlFlow, NoStackIsWrong) {
  const nlohmann::json report =
      Report({"--start-at", "observed", "--unwinder", "shadow"},
             {Control(GetParam() == "exec" ? Words{"-static"} : Words{}), GetParam()});
  EXPECT_GT(report["steps"], 100);
  EXPECT_EQ(report["auto"]["wrong"], 0) << report["auto"];
  EXPECT_LE(report["auto"].value("cut", 0), MostCut(report["steps"])) << report["auto"];
  EXPECT_EQ(report["shadow"]["right"], report["steps"]) << report["shadow"];
  EXPECT_GT(report["fast_walker"]["finished"], 50);
  EXPECT_EQ(report["fast_walker"]["different"], 0);
  EXPECT_EQ(report["exit_status"], 7);
}

INSTANTIATE_TEST_SUITE_P(Kinds, VerifyControlFlow,
                         testing::Values("signal", "signal_stack", "jump_from_handler", "longjmp",
                                         "throw", "thread", "exec"),
                         [](const auto& parameter) { return parameter.param; });

TEST_F(Verify, StockProgramFromItsFirstInstruction) {
  const nlohmann::json report = Report({"--steps", "20000", "--unwinder", "cfi"}, {"ls", "-l"});
  EXPECT_EQ(report["steps"], 20000);
  EXPECT_EQ(report["auto"]["right"], 20000) << report["auto"];
}

TEST_F(Verify, FramePointersMissProloguesStubsAndAssembly) {
  const std::string program = Control({"-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"});
  const nlohmann::json report = Report({"--start-at", "observed"}, {program, "strings"});
  EXPECT_TRUE(Blames(report["fp"], "Descend", "prologue")) << report["fp"];
  EXPECT_TRUE(Blames(report["fp"], "Descend", "epilogue"));
  EXPECT_TRUE(Blames(report["fp"], "strcpy@plt", "plt"));
  EXPECT_TRUE(Blames(report["fp"], "strcpy", "assembly") ||
              Blames(report["fp"], "", "no_frame_pointers"));
  EXPECT_GT(report["fp"]["right"], 50);
  EXPECT_EQ(report["cfi"]["wrong"], 0);
  EXPECT_EQ(report["auto"]["right"], report["steps"]) << report["auto"];
}

TEST_F(Verify, SignedReturnAddresses) {
  const nlohmann::json report =
      Report({"--start-at", "observed"}, {Control({kGuardedBranches}), "signal"});
  EXPECT_EQ(report["auto"]["right"], report["steps"]) << report["auto"];
  EXPECT_EQ(report["fast_walker"]["different"], 0);
}

TEST_F(Verify, ARetpolineIsNoCall) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  const std::string program =
      Control({"-mindirect-branch=thunk", "-mfunction-return=thunk", "-fno-plt"});
  const nlohmann::json report = Report({"--start-at", "observed"}, {program, "strings"});
  EXPECT_EQ(report["auto"]["right"], report["steps"]) << report["auto"];
  // Clang's thunks have no unwind info.
  Compile({"shapes.c"}, {"-mretpoline"}, "shapes", "clang-19");
  Compile({"plugin.c"}, {"-shared", "-fPIC", "-DENTER=enter_small"}, "small.so");
  Compile({"plugin.c"}, {"-shared", "-fPIC", "-DENTER=enter_large"}, "large.so");
  const nlohmann::json bare =
      Report({"--start-at", "__llvm_retpoline_r11", "--steps", "200"}, {"./shapes", "reload"});
  EXPECT_EQ(bare["auto"]["right"], bare["steps"]) << bare["auto"];
}

TEST_F(Verify, CatchesAWrongDirective) {
  const std::string program = Compile({"assembly.c", kMachineFolder + "bare.S"});
  const nlohmann::json report = Report({"--start-at", "main"}, {program, "lying", "once"});
  EXPECT_GT(report["cfi"].value("wrong", 0) + report["cfi"].value("cut", 0), 40);
  EXPECT_TRUE(Blames(report["cfi"], "lying", "") || Blames(report["cfi"], "enter", ""));
  EXPECT_EQ(report["auto"]["right"], report["steps"]) << report["auto"];
}

TEST_F(Verify, AssemblyIsRightAtEveryInstruction) {
  const std::string program = Compile({"assembly.c", kMachineFolder + "bare.S"}, {"-Wl,-z,now"});
  for (const std::string function : {"plain_frame", "spilled_base", "scratch_base"}) {
    const nlohmann::json report = Report({"--start-at", "enter"}, {program, function, "once"});
    EXPECT_GT(report["cfi"]["cut"], 40) << function;
    EXPECT_EQ(report["auto"]["right"], report["steps"]) << report["auto"];
    EXPECT_EQ(report["fast_walker"]["different"], 0);
  }
}

TEST_F(Verify, SframeAloneWalksCodeThatHasIt) {
  const std::string program = Compile({"assembly.c", kMachineFolder + "bare.S"}, {"-Wa,--gsframe"});
  const nlohmann::json report =
      Report({"--start-at", "nothing", "--steps", "4", "--unwinder", "sframe"},
             {program, "scratch_base", "once"});
  EXPECT_EQ(report["sframe"]["right"], 4) << report["sframe"];
}

TEST_F(Verify, BurstsAreSpreadOverTheRun) {
  const nlohmann::json report =
      Report({"--start-at", "observed", "--burst", "200", "--pause", "0.002", "--steps", "2000"},
             {Control(), "spin"});
  EXPECT_GT(report["steps"], 200);
  EXPECT_EQ(report["auto"]["right"], report["steps"]) << report["auto"];
  EXPECT_EQ(report["exit_status"], 7);
}

TEST_F(Verify, OutputPassesThroughAndMistakesAreNamed) {
  const std::string program = Control();
  EXPECT_EQ(MustCairn({"verify", "--steps", "10", "-o", "report", "--", program, "strings"}),
            "done\n");
  EXPECT_THAT(Read("report"), HasSubstr("10 steps"));
  EXPECT_THAT(Cairn({"verify", "--start-at", "absent", "--", "true"}).err,
              HasSubstr("has a function named absent"));
  EXPECT_THAT(Cairn({"verify", "--", "no-such-command"}).err, HasSubstr("no such command"));
  EXPECT_THAT(Cairn({"verify", "-o", "no/folder", "--", "true"}).err, HasSubstr("cannot write"));
  EXPECT_EQ(Cairn({"verify", "--unwinder", "magic", "--", "true"}).status, 2);
}

TEST_F(Verify, RefusesHardwareThatIsAbsent) {
  NEEDS_HARDWARE(!verify::host::HasShadowStackHardware(), "a machine without shadow stacks");
  const Outcome outcome = Cairn({"verify", "--hardware-shadow", "--", "true"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("has no shadow stacks"));
}

TEST_F(Verify, InfoSaysWhatFramePointersWouldMiss) {
  NEEDS_PERF_EVENTS();
  const auto innermost_wrong = [&](const Words& flags) {
    Cairn({"record", "--", Control(flags), "spin"});
    const nlohmann::json gap = Json({"info", "--focus", "/Descend/"})["frame_pointers"];
    EXPECT_LT(gap["in_first_bytes"], gap["samples"]);
    return gap.value("innermost_wrong", 0.0) / gap.value("samples", 1);
  };
  EXPECT_GT(innermost_wrong({}), 0.95);
  EXPECT_LT(innermost_wrong({"-O0", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"}),
            0.5);
}

}  // namespace
}  // namespace cairn::test
