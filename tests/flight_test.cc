// record --keep
#include <re2/re2.h>

#include <csignal>
#include <filesystem>

#include "support/recording.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class Flight : public EachCapture {
 protected:
  // In the script, `./program` is shapes.c, and `save N` has the file of that number saved.
  Outcome Keep(const Words& flags, const std::string& script) const {
    Compile({"shapes.c"});
    return Cairn(
        Words{"record", "--capture", GetParam()} + flags +
        Words{"--", "bash", "-c",
              R"(await() { for i in {1..2400}; do [[ -e $1 ]] && return; sleep 0.05; done; exit 1; }
                          save() { kill -USR2 $PPID; await profile.$1.cairn; }; )" +
                  script});
  }
  bool Has(const std::string& name) const { return std::filesystem::exists(Path(name)); }
  double Seconds(const std::string& file) const { return Json({"info", file})["duration_s"]; }
};
FOR_EACH_CAPTURE(Flight);

TEST_P(Flight, ASignalSavesTheLastSecondsAndTheRecordingGoesOn) {
  const Outcome outcome = Keep({"--keep", "1s"}, R"(
      ./program realigned 200; timeout 1.2 ./program plain 9000; save 1
      timeout 1.2 ./program deep 9000; save 2; timeout 1.2 ./program realigned 9000; exit 7)");
  EXPECT_EQ(outcome.status, 7) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("SIGUSR2: saved "));
  for (const auto& [file, caller] : {std::pair("profile.1.cairn", "middle"),
                                     {"profile.2.cairn", "descend"},
                                     {"profile.cairn", "realigned"}}) {
    EXPECT_TRUE(
        AllMatch(Folded({file}).Physical().With("burn"), caller + std::string(";burn"), 100))
        << file;
    EXPECT_GE(Seconds(file), 1) << file;
    EXPECT_EQ(Json({"info", file})["warnings"].size(), 0);
  }
  EXPECT_NEAR(Seconds("profile.cairn"), 1, 1e-6);
  EXPECT_LT(Json({"info", "profile.1.cairn"})["started"],
            Json({"info", "profile.2.cairn"})["started"]);
}

TEST_P(Flight, WhatIsStillBlockedIsInEachSaveOnce) {
  Keep({"--keep", "1s", "--stackwalk", "CSwitch+syscalls:sys_enter_clock_nanosleep"},
       "cp /bin/sleep stuck; ./stuck 1000 & sleep 1.5; save 1; save 2; kill $!; wait");
  for (const std::string file : {"profile.1.cairn", "profile.2.cairn"}) {
    const nlohmann::json waits = Json({"waits", file, "--process", "stuck"})["waits"];
    ASSERT_EQ(waits.size(), 1) << waits;
    EXPECT_NEAR(waits[0]["wait_ms"].get<double>(), 1000 * Seconds(file), 1);
    const nlohmann::json calls =
        Json({"table", file, "--process", "stuck", "--event", "syscalls:sys_enter_clock_nanosleep",
              "--by", "open", "--columns", "count,max:duration"})["rows"];
    ASSERT_EQ(calls.size(), 1) << calls;
    EXPECT_EQ(calls[0]["count"], 1);
    EXPECT_EQ(calls[0]["open"], 1);
  }
  const nlohmann::json calls =
      Json({"table", "--process", "stuck", "--event", "syscalls:sys_enter_clock_nanosleep", "--by",
            "process"})["rows"];
  EXPECT_EQ(calls.at(0)["count"], 1) << calls;
}

TEST_P(Flight, ASlowCallTriggersASaveAtALimitedRate) {
  const Outcome outcome = Keep({"--keep", "0.5", "--stackwalk", "SyscallEnter", "--trigger",
                                "SyscallEnter.duration > 900ms", "--trigger-pause", "10m"},
                               "cp /bin/sleep slow; ./slow 1; await profile.1.cairn; ./slow 1");
  EXPECT_THAT(outcome.err, HasSubstr("duration of SyscallEnter was 1"));
  EXPECT_THAT(outcome.err, HasSubstr("too soon after a save"));
  EXPECT_THAT(MustCairn({"dump", "profile.1.cairn", "--process", "slow"}),
              HasSubstr("syscall=clock_nanosleep result=0 duration=1"));
  EXPECT_FALSE(Has("profile.2.cairn"));
}

TEST_P(Flight, ABusyProcessTriggersASave) {
  const Outcome outcome = Keep(
      {"--keep", "2", "--trigger", "cpu:chosen>10%", "--most-saves", "1", "--trigger-pause", "0"},
      R"(
      timeout 2.5 ./program realigned 9000; [[ ! -e profile.1.cairn ]] || exit 1
      cp program chosen; ./chosen plain 100000 & await profile.1.cairn; sleep 1.2; kill $!)");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("chosen \\([0-9]+\\) used [0-9]+% of a CPU"));
  EXPECT_GT(Folded({"profile.1.cairn"}).Count("^chosen;.*burn"), 50);
  EXPECT_FALSE(Has("profile.2.cairn"));
}

TEST_P(Flight, ACrashTriggersASaveWithItsStack) {
  const Outcome outcome = Keep({"--keep", "30", "--trigger", "crash"}, R"(
      ulimit -c 0
      bash -c 'trap "" TERM; trap true SEGV; kill -SEGV $$; kill -KILL $$'; sleep 0.6
      [[ ! -e profile.1.cairn ]] || exit 1
      timeout -s ABRT 0.5 ./program plain 9000; await profile.1.cairn)");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("a process crashed by signal 6"));
  EXPECT_TRUE(AllMatch(Folded({"profile.1.cairn", "--event", "Crash"}).Physical(),
                       "^_start;.*middle;burn"));
}

TEST_P(Flight, MemoryIsBoundedAndItSaysSo) {
  const Outcome outcome =
      Keep({"--keep", "10m", "--keep-size", "256K", "--on", "SyscallEnter"},
           "./program plain 50; dd if=/dev/zero of=/dev/null bs=1 count=200000");
  EXPECT_THAT(outcome.err, HasSubstr("since --keep-size is"));
  EXPECT_LT(std::filesystem::file_size(Path("profile.cairn")), 384 << 10);
  EXPECT_EQ(Folded({"--event", "SyscallEnter"}).Count("^program"), 0);
  EXPECT_GT(Folded({"--event", "SyscallEnter"}).Count("^dd"), 1000);
}

TEST_P(Flight, AFailedSaveDoesNotEndTheRecording) {
  const Outcome outcome =
      Keep({"--keep", "5"},
           "mkdir profile.1.cairn; kill -USR2 $PPID; sleep 1; ./program plain 100; save 2");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("a save failed: cannot write profile.1.cairn"));
}

TEST_P(Flight, ASignalJustBeforeTheEndStillSaves) {
  const Child program({Compile({"shapes.c"}), "plain", "100000"}, folder_);
  Child recorder({CairnPath(), "record", "--capture", GetParam(), "--keep", "1m", "-p",
                  std::to_string(program.pid())},
                 folder_);
  const auto shows = [&](const char* pattern) {
    const std::string status = "/proc/" + std::to_string(recorder.pid()) + "/status";
    return Eventually([&] { return RE2::PartialMatch(ReadFile(status).value_or(""), pattern); });
  };
  ASSERT_TRUE(shows(R"(Name:\tcairn\n(?s:.*)SigBlk:\t0*[1-9a-f])"));
  kill(recorder.pid(), SIGUSR2);
  ASSERT_TRUE(recorder.AwaitOutput("profile.1.cairn"));
  usleep(300'000);
  // It finds both signals at once.
  kill(recorder.pid(), SIGSTOP);
  ASSERT_TRUE(shows(R"(State:\tT)"));
  for (const int signal : {SIGUSR2, SIGTERM, SIGCONT}) kill(recorder.pid(), signal);
  EXPECT_EQ(recorder.Wait().status, 0);
  EXPECT_TRUE(AllMatch(Folded({"profile.2.cairn"}).With("burn"), "middle;burn"));
  EXPECT_THAT(Cairn({"top", "."}).err, HasSubstr("saves of one flight recorder overlap"));
}

using FlightRecording = Recording;

// So many new stacks fill several segments.
TEST_F(FlightRecording, ASaveHasEachEventOnce) {
  NEEDS_BPF();
  Compile({"many_stacks.c"});
  MustCairn({"record", "--keep", "10m", "--stackwalk", "syscalls:sys_enter_getppid", "--",
             "./program", "calls", "50000"});
  EXPECT_EQ(Json({"info"})["events"][0]["lost"].get<int>() + Folded().Count("right;getppid"),
            50'000);
}

TEST_F(FlightRecording, ReleasesFindTheirAllocationsAfterOthersAreForgotten) {
  Compile({"aging_heap.c"});
  MustCairn({"record", "--heap", "--keep", "0.5", "--", "./program"});
  const Stacks outstanding = Folded({"--weight", "outstanding"});
  EXPECT_EQ(outstanding.Count("leak_late"), 4242);
  EXPECT_EQ(outstanding.Count("leak_early|churn"), 0);
  EXPECT_GT(Folded().Count("churn"), 0);
}

TEST_F(FlightRecording, WrongTriggersAreExplainedBeforeTheCommandRuns) {
  NEEDS_PERF_EVENTS();
  for (const auto& [flags, words] : std::map<Words, std::string>{
           {{"--trigger", "crash"}, "need --keep"},
           {{"--keep", "0"}, "--keep takes more than 0"},
           {{"--keep", "1", "--trigger", "cpu"}, "write 'cpu>PERCENT'"},
           {{"--keep", "1", "--trigger", "cpu>much"}, "give a percentage"},
           {{"--keep", "1", "--trigger", "period>soon"}, "give a time"},
           {{"--keep", "1", "--trigger", "duration>1s"}, "there are: Profile.period"}}) {
    const Outcome outcome = Cairn(Words{"record"} + flags + Words{"--", "touch", "ran"});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
  EXPECT_FALSE(std::filesystem::exists(Path("ran")));
}

}  // namespace
}  // namespace cairn::test
