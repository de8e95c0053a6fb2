#include <filesystem>

#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

const std::string kBroken = R"(\[broken\])";

std::string Program(const std::string& name) { return SourcePath("tests/programs/" + name); }

class Runtimes : public EachCapture {
 protected:
  Stacks In(const std::string& function) { return Folded().Physical().With(function); }
  // A fiber's hand-overs are large, so on a busy machine the first of them can use up their budget.
  Stacks InFiber() {
    const Stacks stacks = In("burn");
    const nlohmann::json info = Json({"info"});
    EXPECT_LE(stacks.Count("broken"), info.value("/stacks/causes/overload"_json_pointer, 0))
        << stacks.Heaviest();
    return stacks.Without("broken");
  }
};
FOR_EACH_CAPTURE(Runtimes);

TEST_P(Runtimes, MuslWithThreads) {
  NEEDS_TOOL("musl-gcc");
  for (const Words& flags : {Words{}, Words{"-static"}}) {
    Record({Compile({"shapes.c"}, flags, "program", "musl-gcc"), "family", "80"});
    EXPECT_TRUE(AllMatch(In("main;.*burn"), "^_start;.*main;(outer|family);middle;burn", 80));
    EXPECT_TRUE(AllMatch(In("worker;burn"), R"(^[^[;]+;[^;]+;worker;burn)", 40));
    EXPECT_EQ(In("burn").Count(kBroken), 0) << In(kBroken).Heaviest();
  }
}

TEST_P(Runtimes, FiberOfMakecontext) {
  Record({Compile({"fibers.c"})});
  EXPECT_TRUE(AllMatch(InFiber(), R"(^[^[;]+;in_fiber;burn)", 50));
}

TEST_P(Runtimes, FiberOfBoost) {
  SKIP_UNLESS(std::filesystem::exists("/usr/include/boost/context/fiber.hpp"), "Boost.Context");
  Record({Compile({"boost_fiber.cpp"}, {"-lboost_context"})});
  EXPECT_TRUE(AllMatch(InFiber(), R"(^make_fcontext;.*;in_fiber;burn)", 50));
}

TEST_P(Runtimes, Rust) {
  NEEDS_TOOL("rustc");
  Must({"rustc", "-O", Program("threads.rs")});
  Record({"./threads"});
  EXPECT_TRUE(AllMatch(In("burn"), "^_*clone3?;start_thread;.*;threads::work;threads::burn", 50));
}

TEST_P(Runtimes, ThirtyTwoBitsGetLeavesAndAReason) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  const std::string program = Compile({"x86_64/narrow.c"}, {"-m32", "-nostdlib", "-static"});
  SKIP_UNLESS(Run({program}).status == 0, "a kernel that runs 32-bit programs");
  Record({program});
  EXPECT_TRUE(AllMatch(In("burn$"), "^" + kBroken, 20));
  EXPECT_THAT(MustCairn({"info"}), HasSubstr("not 64-bit"));
}

class Go : public Runtimes {
 protected:
  // Debian's, and the latest if scripts/tools/go could install it.
  static Words Toolchains() {
    Words found = {"go", "go-latest"};
    std::erase_if(found, [](const std::string& name) { return !HasTool(name); });
    return found;
  }
  void BuildAndRecord(const std::string& go, const std::string& source, const Words& flags) {
    Must(Words{"env", "CGO_ENABLED=1", "CC=gcc", go, "build", "-o", "program"} + flags +
         Words{Program("go/" + source)});
    Record({"./program"});
  }
  // The copy capture has only one of a thread's two stacks.
  static std::string Across(const std::string& outer) {
    return InKernel() ? outer : "^" + kBroken + ";";
  }

  const std::string goroutine_ = R"(^runtime\.goexit;)";
};
FOR_EACH_CAPTURE(Go);

TEST_P(Go, StrippedProgram) {
  NEEDS_TOOL("go");
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  for (const std::string& go : Toolchains()) {
    SCOPED_TRACE(go);
    BuildAndRecord(go, "pure.go", {"-ldflags=-s -w"});
    EXPECT_TRUE(AllMatch(In("main.burn$"),
                         goroutine_ + "main.main.func1;main.until;main.compute;main.burn", 50));
    EXPECT_GT(Folded().Count(R"(main.compute;main.foldedIn_\[i\];main.burn)"), 50);
    if (!InKernel()) continue;
    EXPECT_TRUE(AllMatch(In("runtime.systemstack;"), R"(^[^[].*;runtime.systemstack;)", 10));
    // The collector reads the clock too, at the end of each cycle.
    const std::string collector = "runtime.gcMarkTermination;";
    EXPECT_TRUE(AllMatch(In("time.now;").Without(collector),
                         goroutine_ + ".*main.readClock;time.Now;.*time.now;", 20));
    EXPECT_TRUE(AllMatch(In("time.now;").With(collector), goroutine_, 0));
    EXPECT_LE(Folded().Count(kBroken), Folded().Count() / 100) << In(kBroken).Heaviest();
  }
}

TEST_P(Go, StackGrowthIsChargedToTheFunctionThatNeededIt) {
  NEEDS_TOOL("go");
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  for (const std::string& go : Toolchains()) {
    SCOPED_TRACE(go);
    BuildAndRecord(go, "growing.go", {});
    const Stacks growth = In("runtime.copystack");
    const std::string caller = goroutine_ + ".*main.descend;(runtime.morestack_noctxt[^;]*;)?";
    EXPECT_GT(growth.Count(Across(caller) + "runtime.morestack;.*runtime.copystack"),
              growth.Count() / 2)
        << growth.Heaviest();
  }
}

TEST_P(Go, CallsIntoCAndBack) {
  NEEDS_TOOL("go");
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  for (const std::string& go : Toolchains()) {
    SCOPED_TRACE(go);
    BuildAndRecord(go, "mixed.go", {"-buildmode=pie"});
    const std::string into_c = goroutine_ + ".*main.callC;.*runtime.cgocall;";
    EXPECT_TRUE(
        AllMatch(In("burn_in_c"), Across(into_c) + "runtime.asmcgocall;.*enter_c;burn_in_c", 50));
    EXPECT_TRUE(AllMatch(In("burnInGo$"),
                         Across(into_c + ".*enter_c;.*") + "runtime.cgocallback;.*main.burnInGo",
                         50));
  }
}

}  // namespace
}  // namespace cairn::test
