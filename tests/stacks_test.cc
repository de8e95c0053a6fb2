#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

const std::string kMain = "^_start;[^;]*;([^;]*;)?main;";

class StackShapes : public EachCapture {
 protected:
  // The stacks that are in `burn`.
  Stacks Burning(const std::string& shape, const Words& compiler_flags = {}) {
    Record({Compile({"shapes.c"}, compiler_flags), shape});
    return Folded().Physical().With("burn");
  }
  // On a busy machine the first hand-overs can fill their ring, which breaks their stacks. This
  // counts those in `burn`, and fails the test if any broke for a cause besides that and
  // `expected`.
  uint64_t Overloaded(const std::string& expected = "") {
    const nlohmann::json causes = Json({"info", "--focus", "burn"})["stacks"]["causes"];
    for (const auto& [cause, count] : causes.items()) {
      EXPECT_TRUE(cause == "overload" || cause == expected || count == 0) << causes;
    }
    return causes.value("overload", 0);
  }
};
FOR_EACH_CAPTURE(StackShapes);

TEST_P(StackShapes, WithoutFramePointers) {
  EXPECT_TRUE(AllMatch(Burning("plain"), kMain + "outer;middle;burn", 100));
}

TEST_P(StackShapes, ProloguesLeavesAndMemcpy) {
  Record({Compile({"shapes.c"}), "calls", "500"});
  const Stacks stacks = Folded().Physical();
  const std::string caller = kMain + "short_calls;copy_some";
  EXPECT_TRUE(AllMatch(stacks.With("copy_some$"), caller + "$", 10));
  EXPECT_TRUE(AllMatch(stacks.With("leaf$"), caller + ";leaf$", 3));
  EXPECT_GT(stacks.Count(caller + ";[^;]*(memcpy|memmove|libc)[^;@]*$"), 10) << stacks.Heaviest();
  EXPECT_EQ(stacks.Count("broken"), 0) << stacks.With("broken").Heaviest();
}

TEST_P(StackShapes, SignedReturnAddresses) {
  for (const std::string unwinder : {"cfi", "code", "fp"}) {
    Record({Compile({"shapes.c"}, {kGuardedBranches, "-fno-omit-frame-pointer"}), "plain", "100"},
           {"--unwinder", unwinder});
    EXPECT_GT(Folded().Physical().Count(";main;outer;middle;burn$"), 50) << unwinder;
  }
}

TEST_P(StackShapes, Realigned) {
  EXPECT_TRUE(AllMatch(Burning("realigned"), kMain + "realigned;burn", 100));
}

TEST_P(StackShapes, FromDebugFrameAlone) {
  const Words flags = {"-g", "-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"};
  Record({Compile({"shapes.c"}, flags), "plain"}, {"--unwinder", "cfi"});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("burn"), kMain + "outer;middle;burn", 100));
}

TEST_P(StackShapes, StaticWithoutEhFrameHeader) {
  Record({Compile({"shapes.c"}, {"-static", "-Wl,--no-eh-frame-hdr"}), "plain"},
         {"--unwinder", "cfi"});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("burn"), kMain + "outer;middle;burn", 100));
}

TEST_P(StackShapes, OtherLinkers) {
  for (const std::string linker : {"lld", "mold"}) {
    NEEDS_TOOL("ld." + linker);
    EXPECT_TRUE(
        AllMatch(Burning("plain", {"-fuse-ld=" + linker}), kMain + "outer;middle;burn", 100));
  }
}

TEST_P(StackShapes, ThroughASignal) {
  EXPECT_TRUE(AllMatch(Burning("signal"), kMain + "interrupted;.*;handler;burn", 100));
}

TEST_P(StackShapes, AlternateSignalStackIsCrossedOrMarked) {
  const std::string outer = InKernel() ? kMain + "interrupted;" : R"(^\[broken\];)";
  EXPECT_TRUE(AllMatch(Burning("signal-stack"), outer + ".*handler;burn", 100));
}

TEST_P(StackShapes, DeepStackIsWholeOrMarked) {
  const Stacks stacks = Burning("deep");
  if (InKernel()) {
    const std::string levels = "(descend;){1000}(descend;){1000}(descend;){500}burn";
    EXPECT_EQ(stacks.Count("broken"), Overloaded());
    EXPECT_TRUE(AllMatch(stacks.Without("broken"), kMain + levels, 100));
  } else {
    EXPECT_TRUE(AllMatch(stacks, R"(^\[broken\];(descend;)+burn)", 50));
    EXPECT_GT(Json({"info"})["stacks"]["causes"]["stack_copy_too_small"], 0);
  }
}

TEST_P(StackShapes, UntouchedPagesAreSkippedOrMarked) {
  const std::string outer = InKernel() ? kMain : R"(^\[broken\];(main;)?)";
  EXPECT_TRUE(AllMatch(Burning("untouched", {"-fno-stack-clash-protection"}),
                       outer + "untouched;burn", 100));
}

TEST_P(StackShapes, DepthLimitIsMarked) {
  Record({Compile({"shapes.c"}), "deep"}, {"--max-depth", "5"});
  const Stacks stacks = Folded().Physical().With("burn$");
  const std::string limited = R"(^\[broken\];(descend;){4}burn$)";
  EXPECT_GE(stacks.Count(limited), 50);
  EXPECT_LE(stacks.Without(limited).Count(), Overloaded("depth_limit")) << stacks.Heaviest();
  EXPECT_GT(Json({"info"})["stacks"]["causes"]["depth_limit"], 0);
}

TEST_P(StackShapes, Vdso) {
  Record({Compile({"shapes.c"}), "vdso"});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("clock_gettime"), kMain + "read_clock;", 50));
  EXPECT_GT(Folded({"--addresses"}).Count(R"(;\[vdso\]\+0x)"), 0);
}

TEST_P(StackShapes, KernelFramesSitAboveUserFrames) {
  NEEDS_BPF();
  Record({Compile({"shapes.c"}), "kernel"});
  EXPECT_TRUE(
      AllMatch(Folded().With(R"(read_zero_\[k\])"), R"(main;read_zeros;.*sys_read_\[k\])", 20));
}

TEST_P(StackShapes, ThreadsForksAndExecs) {
  const Stacks stacks = Burning("family");
  EXPECT_GT(stacks.Count(";worker;burn"), 100);
  EXPECT_GT(stacks.Count(kMain + "family;middle;burn"), 100);
  EXPECT_GT(stacks.Count(kMain + "outer;middle;burn"), 100);
  EXPECT_EQ(stacks.Count("broken"), 0) << stacks.Heaviest();
  EXPECT_TRUE(AllMatch(Folded({"--thread", "helper"}).With("burn"), "worker;burn", 100));
}

TEST_P(StackShapes, ReusedAddressesGetTheNewLibrary) {
  Compile({"plugin.c"}, {"-shared", "-fPIC", "-DENTER=enter_small", "-DROOM=200"}, "small.so");
  Compile({"plugin.c"}, {"-shared", "-fPIC", "-DENTER=enter_large", "-DROOM=900"}, "large.so");
  Record({Compile({"shapes.c"}), "reload"});
  const Stacks stacks = Folded().Physical();
  EXPECT_TRUE(AllMatch(stacks.With("enter_small"), kMain + "reload;enter_small", 50));
  EXPECT_TRUE(AllMatch(stacks.With("enter_large"), kMain + "reload;enter_large", 50));
}

TEST_P(StackShapes, StockProgram) {
  NEEDS_TOOL("sqlite3");
  Record({"sqlite3", ":memory:",
          "with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000000) "
          "select sum(i) from n"});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("sqlite3VdbeExec"), "^_start;.*sqlite3_step;", 50));
}

}  // namespace
}  // namespace cairn::test
