#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "support/recording.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class Recorder : public Recording {
 protected:
  void SetUp() override { NEEDS_PERF_EVENTS(); }

  uint64_t Samples() { return Json({"info"})["events"][0]["count"]; }
  void AwaitSamples() {
    ASSERT_TRUE(Eventually([&] { return Cairn({"info"}).status == 0 && Samples() >= 100; }));
  }
  Words ShortProcesses() {
    return {"sh", "-c", "i=0; while [ $i -lt 700 ]; do /bin/true; i=$((i + 1)); done"};
  }
};

TEST_F(Recorder, PassesOutputAndStatusThrough) {
  const Outcome outcome = Cairn({"record", "--", "sh", "-c", "echo hello -- there; exit 7"});
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "hello -- there\n");
  EXPECT_THAT(outcome.err, HasSubstr("Next: cairn tree"));
  EXPECT_THAT(Cairn({"record", "-o", "a b", "--", "true"}).err, HasSubstr("cairn tree 'a b'"));
  EXPECT_EQ(Cairn({"record", "--", "sh", "-c", "kill -SEGV $$"}).status, 128 + SIGSEGV);
}

TEST_F(Recorder, KeepsTheEarlierFile) {
  Write("profile.cairn", "earlier");
  Record({"true"});
  EXPECT_EQ(Read("profile.cairn.old"), "earlier");
  EXPECT_EQ(std::filesystem::status(Path("profile.cairn")).permissions(),
            std::filesystem::perms(0600));
}

TEST_F(Recorder, FailedStartLeavesTheFileAlone) {
  Write("profile.cairn", "earlier");
  const Outcome missing = Cairn({"record", "--", "./nothing"});
  EXPECT_EQ(missing.status, 127);
  EXPECT_THAT(missing.err, HasSubstr("no such command"));
  EXPECT_EQ(Cairn({"record", "--", "./profile.cairn"}).status, 126);
  for (const char* folder : {"./", "."})
    EXPECT_THAT(Cairn({"record", "--", folder}).err, HasSubstr("it is a folder"));
  const Outcome unwritable = Cairn({"record", "-o", "no/folder", "--", "touch", "ran"});
  EXPECT_EQ(unwritable.status, 125);
  EXPECT_THAT(unwritable.err, HasSubstr("-o"));
  EXPECT_EQ(Cairn({"record", "-o", "-", "--", "true"}).status, 2);
  EXPECT_EQ(Cairn({"record", "-F", "0", "--", "true"}).status, 2);
  EXPECT_EQ(Read("profile.cairn"), "earlier");
  EXPECT_EQ(Must({"ls", "-A"}), "profile.cairn\n");
}

TEST_F(Recorder, InterruptEndsCleanly) {
  // A shell starts a background job with this signal ignored.
  Child recorder({"env", "--default-signal=INT", CairnPath(), "record", "--", Compile({"shapes.c"}),
                  "plain", "60000"},
                 folder_);
  AwaitSamples();
  kill(recorder.pid(), SIGINT);
  EXPECT_EQ(recorder.Wait().status, 128 + SIGINT);
  EXPECT_EQ(Cairn({"info"}).err, "");
}

TEST_F(Recorder, KilledRecorderLeavesAReadableFileAndTheProgramRunning) {
  Write("go-on", "");
  Child recorder({CairnPath(), "record", "--", "sh", "-c",
                  "while [ -e go-on ]; do $0 plain; done; echo survived", Compile({"shapes.c"})},
                 folder_);
  AwaitSamples();
  kill(recorder.pid(), SIGKILL);
  recorder.Wait();
  std::filesystem::remove(Path("go-on"));
  EXPECT_TRUE(recorder.AwaitOutput("survived"));
  EXPECT_THAT(Cairn({"info"}).err, HasSubstr("cut short"));
  EXPECT_GT(Folded().Count("main;outer;middle;burn"), 50);
}

TEST_F(Recorder, FullDiskLeavesAReadableFileAndTheProgramRunning) {
  const Outcome outcome = Run({"prlimit", "--fsize=6000", CairnPath(), "record", "-F", "1999", "--",
                               Compile({"shapes.c"}), "plain", "2500"});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.out, HasSubstr("finished"));
  EXPECT_THAT(outcome.err, HasSubstr("cannot write profile.cairn"));
  EXPECT_THAT(Cairn({"info"}).err, HasSubstr("cut short"));
  EXPECT_GT(Samples(), 0);
}

TEST_F(Recorder, CountsLostSamples) {
  Child recorder(
      {CairnPath(), "record", "--capture", "copy", "-F", "10000", "--", "sh", "-c",
       "kill -STOP $PPID; $0 plain 600; kill -CONT $PPID; $0 plain", Compile({"shapes.c"})},
      folder_);
  EXPECT_EQ(recorder.Wait().status, 0);
  EXPECT_GT(Json({"info"})["events"][0]["lost"], 1000);
}

TEST_F(Recorder, MostStacksFinishInTheKernel) {
  NEEDS_BPF();
  Record({Compile({"shapes.c"}), "plain", "1000"});
  const nlohmann::json stacks = Json({"info"})["stacks"];
  EXPECT_GT(stacks["finished_in_kernel"], 2 * stacks["handed_over"].get<int>());
}

TEST_F(Recorder, SamplingHooksNeitherSystemCallsNorFaults) {
  NEEDS_BPF();
  EXPECT_EQ(MustCairn({"record", "--capture", "kernel", "--", "sh", "-c",
                       "grep -h tp_name /proc/$PPID/fdinfo/* | cut -f2 | LC_ALL=C sort"}),
            "mmap_lock_released\nsched_process_exec\nsched_process_exec\nsched_process_fork\n"
            "sched_process_free\nsched_wakeup_new\n");
}

TEST_F(Recorder, StacksStayWholeWhileTheKernelCopiesTheirPages) {
  NEEDS_BPF();
  Record({Compile({"forking.c"})}, {"--capture", "kernel"});
  const Stacks writing = Folded().Physical().With("write_to_stack");
  EXPECT_GT(writing.Count(), 100);
  EXPECT_GE(writing.Count("^_start;.*;main;write_to_stack"), writing.Count() * 0.995)
      << writing.With("broken").Heaviest();
}

TEST_F(Recorder, OnlyTheDrainingThreadRunsAheadOfTheProgram) {
  SKIP_UNLESS(geteuid() == 0, "root");
  const std::string priorities = MustCairn(
      {"record", "--", "sh", "-c", "sleep 0.6; cut -d' ' -f19 /proc/$PPID/task/*/stat | sort -n"});
  EXPECT_THAT(priorities, testing::MatchesRegex("-10\n(0\n)+"));
}

TEST_F(Recorder, KernelCaptureSamplesShortProcesses) {
  NEEDS_BPF();
  Record(ShortProcesses(), {"--capture", "kernel"});
  const nlohmann::json info = Json({"info"});
  EXPECT_LT(info["unsampled_cpu_ms"], info["events"][0]["count"].get<double>() / 2 * 0.25);
}

TEST_F(Recorder, AChildOfVforkHasNoUserStackOnceItsParentRunsOnIt) {
  NEEDS_BPF();
  Record({"dash", "-c", "for i in $(seq 1500); do /bin/true; done"},
         {"--capture", "kernel", "-F", "10000"});
  const Stacks stacks = Folded().With("begin_new_exec");
  EXPECT_GT(stacks.Count(), 20);
  EXPECT_EQ(stacks.Count("broken"), 0) << stacks.With("broken").Heaviest();
  EXPECT_GT(Folded().Without("begin_new_exec").Count(";_start;.*;bprm_execve"), 20);
}

TEST_F(Recorder, AChildOfVforkHasNoUserStackLateInItsExit) {
  NEEDS_BPF();
  Record({Compile({"vforking.c"})}, {"--capture", "kernel", "-F", "10000"});
  const Stacks stacks = Folded().With("do_exit");
  EXPECT_GT(stacks.Count("main;leave;"), 20);
  EXPECT_EQ(stacks.Count("broken"), 0) << stacks.With("broken").Heaviest();
}

TEST_F(Recorder, AChildOfVforkHasItsUserStackAsItWakesItsParent) {
  NEEDS_BPF();
  Record({"dash", "-c", "for i in $(seq 50); do /bin/true; done"},
         {"--capture", "kernel", "--stackwalk", "ReadyThread"});
  EXPECT_TRUE(AllMatch(Folded().With("begin_new_exec.*complete"), ";_start;", 20));
}

TEST_F(Recorder, CopyCaptureReportsWhatItCouldNotSample) {
  Record(ShortProcesses(), {"--capture", "copy", "-F", "99"});
  EXPECT_THAT(MustCairn({"info"}), HasSubstr("could not be sampled"));
}

TEST_F(Recorder, OrdinaryUserFallsBackToCopies) {
  SKIP_UNLESS(geteuid() == 0, "root, to become another user");
  SKIP_UNLESS(std::stoi(Must({"cat", "/proc/sys/kernel/perf_event_paranoid"})) <= 2,
              "kernel.perf_event_paranoid of 2 or less");
  chmod(folder_.c_str(), 0777);
  std::filesystem::copy(CairnPath(), Path("cairn"));
  const Outcome outcome = Run({"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                               "./cairn", "record", "--", Compile({"shapes.c"}), "plain", "400"});
  EXPECT_THAT(outcome.err, HasSubstr("using --capture copy"));
  EXPECT_TRUE(AllMatch(Folded().With("burn"), "_start;.*main;outer;middle;burn", 30));
}

}  // namespace
}  // namespace cairn::test
