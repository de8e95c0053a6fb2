#include <filesystem>

#include "support/machine.h"
#include "support/recording.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

class Assembly : public EachCapture {
 protected:
  Stacks Spinning(const std::string& function, const Words& flags = {}) {
    Record({Compile({"assembly.c", kMachineFolder + "bare.S"}), function, "spin"}, flags);
    return Folded().Physical();
  }
};
FOR_EACH_CAPTURE(Assembly);

TEST_P(Assembly, WithoutUnwindInfoIsWalked) {
  for (const std::string function : {"plain_frame", "spilled_base", "scratch_base", "lying"}) {
    EXPECT_TRUE(
        AllMatch(Spinning(function).With(function), "^_start;.*;main;enter;" + function, 100));
  }
}

using AssemblyInKernel = Recording;

// How soon the rules are published depends on the load, so this counts from when they have been.
TEST_F(AssemblyInKernel, IsNotHandedOverOnceItsRulesArePublished) {
  NEEDS_BPF();
  const std::string program = Compile({"assembly.c", kMachineFolder + "bare.S"});
  for (const std::string function : {"plain_frame", "spilled_base", "scratch_base", "lying"}) {
    SCOPED_TRACE(function);
    Write("go-on", "");
    Child recorder({CairnPath(), "record", "--capture", "kernel", "-o", function, "--", program,
                    function, "go-on"},
                   folder_);
    nlohmann::json stacks;
    const auto has_finished = [&](int count) {
      if (Cairn({"info", function}).status != 0) return false;
      stacks = Json({"info", function})["stacks"];
      return stacks.value("finished_in_kernel", 0) >= count;
    };
    ASSERT_TRUE(Eventually([&] { return has_finished(100); }));
    const int finished = stacks["finished_in_kernel"];
    const int handed_over = stacks["handed_over"];
    ASSERT_TRUE(Eventually([&] { return has_finished(finished + 300); }));
    // A sample in the C library may still be the first in its part of the code.
    const int more = stacks["finished_in_kernel"].get<int>() - finished;
    EXPECT_LE(stacks["handed_over"].get<int>() - handed_over, more / 50);
    std::filesystem::remove(Path("go-on"));
    EXPECT_EQ(recorder.Wait().status, 0);
  }
}

TEST_P(Assembly, BreaksWithCfiAlone) {
  EXPECT_TRUE(AllMatch(Spinning("spilled_base", {"--unwinder", "cfi"}).With("spilled_base$"),
                       R"(^\[broken\];spilled_base$)", 100));
}

TEST_P(Assembly, GeneratedCodeIsWalked) {
  Record({Compile({"assembly.c", kMachineFolder + "bare.S"}), "generated", "linger"});
  const std::string right = "^_start;.*;main;enter;[^;]*_.j.";
  EXPECT_TRUE(AllMatch(Settled("generated", right), right, 100));
}

TEST_P(Assembly, RoutinesThatTakeTheirRecordDownAreLeftByIt) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  Record({Compile({"x86_64/engine_routines.c"})});
  const Stacks stacks = Folded().Physical();
  EXPECT_TRUE(AllMatch(stacks.With("compile"), "^_start;.*;main;lazy_prologue;compile", 20));
  EXPECT_TRUE(AllMatch(stacks.With("leave_frame"), "^_start;.*;main;leave_frame", 20));
}

TEST_P(Assembly, GeneratedRoutinesThatReturnInOddWaysAreWhole) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  const std::string program = Compile({"x86_64/engine_routines.c"});
  for (const std::string name : {"jumps_back", "bails_out", "lends_slot"}) {
    SCOPED_TRACE(name);
    Record({program, name, "generated"});
    const Stacks whole = Folded().Physical().With(R"(_\[j\])").Without("broken");
    EXPECT_TRUE(AllMatch(whole, R"(;main;outer;middle(;[^;]*_\[j\]){1,2}$)", 20));
    const uint64_t in_helper = whole.Count(R"(_\[j\];.*_\[j\])");
    EXPECT_TRUE(name == "lends_slot" ? in_helper > 20 : in_helper == 0) << in_helper;
  }
}

TEST_P(Assembly, AFramelessRoutineNeverLosesItsCaller) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  const Words program = {Compile({"x86_64/engine_routines.c"})};
  for (const Words& words : {Words{"hook"},
                             {"hook", "generated"},
                             {"scratch", "generated"},
                             {"late", "generated"},
                             {"late_call", "generated"}}) {
    Record(program + words);
    EXPECT_TRUE(AllMatch(Folded().Physical().With(R"(hook|_\[j\])"),
                         R"(^\[broken\]|;main;outer;middle;)", 20));
  }
}

TEST_P(Assembly, AFunctionIsARootOnlyOnTheStackThatItBegins) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  Record({Compile({"x86_64/bare_coroutine.c"})});
  const Stacks stacks = Folded().Physical();
  EXPECT_TRUE(AllMatch(stacks.With("in_coroutine"), "^run_task;in_coroutine", 10));
  EXPECT_TRUE(AllMatch(stacks.With("in_main"), "^_start;.*;main;run_task;in_main", 10));
  EXPECT_TRUE(AllMatch(stacks.With("under_wiped"), R"(^\[broken\])", 10));
}

TEST_P(Assembly, CompiledCodeWithoutTablesIsWalked) {
  Record({Compile({"shapes.c"}, {"-fno-asynchronous-unwind-tables", "-fno-unwind-tables"}),
          "realigned"});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("burn"), "^_start;.*;main;realigned;burn", 100));
}

}  // namespace
}  // namespace cairn::test
