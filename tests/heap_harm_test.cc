// A program runs under --heap as it does alone.
#include <absl/strings/ascii.h>

#include <csignal>
#include <filesystem>

#include "support/heap.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class SanitizedHeap : public HeapRecording, public testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Shim, SanitizedHeap, testing::Values("address", "thread", "leak"),
                         [](const auto& parameter) { return parameter.param; });

TEST_P(SanitizedHeap, IsTracedAndReportsWhatItDoesAlone) {
  // Older sanitizers fail now and then where the kernel spreads addresses widely.
  const Words program = {
      "setarch", "-R",
      Compile({"heap_sanitized.cpp"}, {"-fsanitize=" + GetParam(), "-fno-omit-frame-pointer"})};
  const Outcome clean = Trace(program);
  EXPECT_EQ(clean.status, 0) << clean.err;
  EXPECT_NOTHING_LOST(clean);
  EXPECT_EQ(Figures().Of("hold", "outstanding"), Amount(200 * 500, 200));
  if (GetParam() == "thread") return;
  const Outcome leaking = Trace(program + Words{"leak"});
  EXPECT_EQ(leaking.status, Run(program + Words{"leak"}).status);
  EXPECT_THAT(leaking.err, HasSubstr("77 byte(s) leaked in 1 allocation(s)"));
  EXPECT_THAT(leaking.err, HasSubstr(" in lose()"));
}

class ConfinedHeap : public HeapRecording {
 protected:
  Outcome Confined(const Words& steps) const {
    const Words command = Words{Compile({"heap_confined.c"}, {"-l:libseccomp.so.2"})} + steps;
    EXPECT_EQ(Run(command).status, 0);
    Outcome outcome = Trace(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }
  // Each time that the program's `leak` ran, it left 100 blocks.
  void ExpectAllSeen(const Words& steps, uint64_t leaks) const {
    SCOPED_TRACE(testing::PrintToString(steps));
    const Outcome outcome = Confined(steps);
    EXPECT_NOTHING_LOST(outcome);
    EXPECT_THAT(outcome.err, Not(HasSubstr("seccomp")));
    EXPECT_EQ(Figures().Of("leak", "outstanding"), Amount(leaks * 10'000, leaks * 100));
    EXPECT_TRUE(
        AllMatch(Folded().Physical().With(";leak;"), "^(_start|[_a-z]*(clone|thread_start)3?);"));
  }
};

TEST_F(ConfinedHeap, IsTracedWithoutTheCallsThatItsFilterForbids) {
  ExpectAllSeen({"prctl", "leak"}, 1);
  ExpectAllSeen({"syscall", "leak", "thread"}, 2);
  ExpectAllSeen({"library", "leak", "thread"}, 2);
  ExpectAllSeen({"deny", "thread", "fork"}, 2);
}

TEST_F(ConfinedHeap, FewCallsAreEnoughUnderAFilterThatWasNotSeen) {
  ExpectAllSeen({"unseen", "leak", "thread"}, 2);
}

TEST_F(ConfinedHeap, FilterThatTheKernelRefusedDoesNotCount) {
  ExpectAllSeen({"invalid", "thread", "fork"}, 2);
}

TEST_F(ConfinedHeap, FilterIsHeededAfterAnExec) {
  ExpectAllSeen({"deny", "exec", "./program", "leak", "exec", "./program", "thread"}, 2);
}

TEST_F(ConfinedHeap, RunsUntracedAndCairnSaysWhy) {
  EXPECT_THAT(Confined({"leak", "strict"}).err,
              HasSubstr("program put a thread into seccomp's strict"));
  EXPECT_EQ(Figures().Of("leak", "outstanding"), Amount(10'000, 100));
  EXPECT_THAT(Confined({"syscall", "fork"}).err,
              HasSubstr("program has a seccomp filter that forbids"));
  Compile({"heap_confined.c"}, {"-static", "-DSTATIC"}, "launcher");
  const std::string unknown = "program started under a seccomp filter that Cairn did not see";
  EXPECT_THAT(Confined({"exec", "./launcher", "deny", "exec", "./program", "leak"}).err,
              HasSubstr(unknown));
  EXPECT_THAT(Cairn({"heap"}).err, HasSubstr(unknown));
}

TEST_F(ConfinedHeap, RunsUnderTwoRecorders) {
  const std::string program = Compile({"heap_confined.c"}, {"-l:libseccomp.so.2"});
  const Words inner = {CairnPath(), "record", "--heap", "-o", "inner.cairn", "--"};
  EXPECT_EQ(Trace(inner + Words{"timeout", "300", program, "deny", "leak"}).status, 0);
  // One shim is the other's caller, and gets its blame.
  for (const std::string file : {"profile.cairn", "inner.cairn"})
    EXPECT_EQ(Figures({file, "--focus", "leak"}).Total("outstanding"), Amount(10'000, 100));
}

using HeapHarm = HeapRecording;

TEST_F(HeapHarm, ThreadsTakeLittleAddressSpace) {
  // Their own stacks take 128 MB.
  const Outcome outcome = Trace({"prlimit", "--as=700000000", Compile({"heap.c"}), "crowd"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_NOTHING_LOST(outcome);
  EXPECT_EQ(Figures().Of("in_crowd", "outstanding"), Amount(1000 * 13, 1000));
}

TEST_F(HeapHarm, ThreadThatNamesItselfHasThatName) {
  Trace({Compile({"heap.c"}), "named"});
  EXPECT_EQ(Figures({"--thread", "worker"}).Of("leak", "outstanding"), Amount(100'000, 100));
}

TEST_F(HeapHarm, ShimStartsInsideTheProgramsOwnMalloc) {
  EXPECT_EQ(Trace({"env", Compile({"heap_early_malloc.c"})}).status, 0);
}

TEST_F(HeapHarm, RunsWithNoRoomForTheShim) {
  const Outcome outcome = Trace({"prlimit", "--as=16000000", Compile({"heap.c"}), "leak"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("program ran out of the addresses"));
}

TEST_F(HeapHarm, IsTracedUnderLimitsOfTheShell) {
  Compile({"heap.c"});
  const Words record = {CairnPath(), "record", "--heap", "--"};
  for (const Words& words : {Words{"prlimit", "--as=1000000000"} + record,
                             Words{"prlimit", "--fsize=200000000"} + record,
                             record + Words{"sh", "-c", "exec 3>&-; ulimit -n 4; exec $0 $1"}}) {
    Must(words + Words{"./program", "leak"});
    EXPECT_EQ(Figures().Of("leak", "outstanding"), Amount(100'000, 100)) << words[1];
  }
}

TEST_F(HeapHarm, AShellStartedWithoutTheShimIsReported) {
  Write("clears.c", R"(#include <stdlib.h>
                       int main(void) { return clearenv() + system("exit 0"); })");
  Must({"cc", "clears.c", "-o", "clears"});
  EXPECT_THAT(Trace({"./clears"}).err, HasSubstr("clears took Cairn's library out of LD_PRELOAD"));
}

class PreloadPath : public HeapRecording {
 protected:
  Words Recorder(const std::string& script) const {
    return {"env", "XDG_RUNTIME_DIR=" + folder_, CairnPath(), "record", "--heap", "--", "sh", "-c",
            script};
  }
  std::filesystem::path Preloaded() const {
    return std::string(absl::StripAsciiWhitespace(Must(Recorder("echo $LD_PRELOAD"))));
  }
};

TEST_F(PreloadPath, LiesWhereNoOtherUserCanPutAFile) {
  namespace fs = std::filesystem;
  const fs::path path = Preloaded();
  EXPECT_EQ(path.parent_path().parent_path(), folder_);
  EXPECT_FALSE(fs::exists(path));
  EXPECT_EQ(fs::status(path.parent_path()).permissions(), fs::perms::owner_all);
  for (const fs::path& open : {path.parent_path(), fs::path(folder_)}) {
    fs::permissions(open, fs::perms::all);
    EXPECT_THAT(Preloaded(),
                Not(testing::AnyOf(testing::StartsWith(folder_), testing::StartsWith("/proc"))));
    fs::permissions(open, fs::perms::owner_all);
  }
}

TEST_F(PreloadPath, FileOfAKilledRecorderIsHarmlessAndThenRemoved) {
  namespace fs = std::filesystem;
  const std::string out = Run(Recorder("echo $LD_PRELOAD; kill -KILL $PPID")).out;
  const fs::path left(std::string(absl::StripAsciiWhitespace(out)));
  const Outcome late = Run({"env", "LD_PRELOAD=" + left.string(), "sh", "-c", "env"});
  EXPECT_EQ(late.err, "");
  EXPECT_THAT(late.out, Not(HasSubstr("LD_PRELOAD")));
  fs::last_write_time(left, fs::last_write_time(left) - std::chrono::hours(1));
  Preloaded();
  EXPECT_FALSE(fs::exists(left));
}

// The second recorder has the first one's process ID, and its files at the same descriptors.
TEST_F(PreloadPath, ShimDoesNotTakeAnotherProcessForItsRecorder) {
  SKIP_UNLESS(geteuid() == 0, "root");
  const std::string program = Compile({"heap.c"});
  const Words apart = {"unshare", "--pid", "--fork", "--mount-proc"};
  Must(apart + Recorder("cp $LD_PRELOAD old.so"));
  Must(apart + Recorder("LD_PRELOAD=$PWD/old.so exec " +
                        Compile({"heap_confined.c"}, {"-static", "-DSTATIC"}, "launcher") +
                        " exec " + program + " leak"));
  EXPECT_EQ(Figures().Of("leak", "allocated"), Amount(0, 0));
}

}  // namespace
}  // namespace cairn::test
