#include "support/machine.h"
#include "support/recording.h"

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
    if (!InKernel()) continue;
    const nlohmann::json stacks = Json({"info"})["stacks"];
    // Under an emulator, it takes the recorder half of the run to publish the rules.
    EXPECT_GT(stacks["finished_in_kernel"], stacks.value("handed_over", 0) / 4) << function;
  }
}

TEST_P(Assembly, BreaksWithCfiAlone) {
  EXPECT_TRUE(AllMatch(Spinning("spilled_base", {"--unwinder", "cfi"}).With("spilled_base$"),
                       R"(^\[broken\];spilled_base$)", 100));
}

TEST_P(Assembly, GeneratedCodeIsWalked) {
  EXPECT_TRUE(
      AllMatch(Spinning("generated").With(R"(_\[j\])"), "^_start;.*;main;enter;[^;]*_.j.", 100));
}

TEST_P(Assembly, CompiledCodeWithoutTablesIsWalked) {
  Record({Compile({"shapes.c"}, {"-fno-asynchronous-unwind-tables", "-fno-unwind-tables"}),
          "realigned"});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("burn"), "^_start;.*;main;realigned;burn", 100));
}

}  // namespace
}  // namespace cairn::test
