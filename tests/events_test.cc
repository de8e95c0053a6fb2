#include <fmt/core.h>
#include <sys/syscall.h>

#include <csignal>

#include "support/tracing.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

const std::string kCall = "syscalls:sys_enter_getppid";
const std::string kAsks = "^_start;.*;main;make_calls;ask_parent;getppid$";

class KernelEvents : public Tracing {
 protected:
  void ExpectCalls(const std::string& kind, uint64_t count) {
    const Stacks stacks = Folded({"--event", kind}).Physical();
    EXPECT_EQ(stacks.Count(), count);
    EXPECT_TRUE(AllMatch(stacks, kAsks));
  }
  // The fields of the one event of this kind in use_file.
  nlohmann::json FileEvent(const std::string& kind) {
    const nlohmann::json events = Events(kind, {"--focus", "use_file"});
    EXPECT_EQ(events.size(), 1) << kind;
    return events.at(0)["fields"];
  }
};
FOR_EACH_CAPTURE(KernelEvents);

TEST_P(KernelEvents, EachCallIsOneEventUnderItsStack) {
  Trace(kCall, {"calls", "1500"});
  ExpectCalls(kCall, 1500);
  const nlohmann::json fields = Events(kCall, {"--limit", "1"})[0]["fields"];
  EXPECT_EQ(fields["syscall"], "getppid");
  EXPECT_GT(fields["result"], 0);
  EXPECT_GT(fields["duration"], 0);
}

TEST_P(KernelEvents, OtherProcessesAreLeftOut) {
  Child other({program_, "calls", "1000000"}, folder_);
  Trace("SyscallEnter", {"calls", "300"});
  EXPECT_EQ(Folded().Count("ask_parent"), 300);
  EXPECT_EQ(Json({"info"})["processes"].size(), 1);
}

TEST_P(KernelEvents, OnRecordsNoStacks) {
  Must(Recorder({"--on", kCall, "--", program_, "calls", "200"}));
  const nlohmann::json events = Events(kCall);
  ASSERT_EQ(events.size(), 200);
  EXPECT_EQ(events[0]["stack_end"], "not_walked");
}

TEST_P(KernelEvents, FileEventsHavePathsAndBytes) {
  Trace("file_io", {"file", Path("data")});
  for (const char* kind :
       {"FileCreate", "FileWrite", "FileFlush", "FileRead", "FileClose", "FileDelete"}) {
    EXPECT_EQ(FileEvent(kind)["path"], Path("data")) << kind;
  }
  EXPECT_EQ(FileEvent("FileWrite")["bytes"], 65536);
  EXPECT_EQ(FileEvent("FileRead")["bytes"], 1234);
}

TEST_P(KernelEvents, DiskWritesHaveBytesAndLatency) {
  NEEDS_HARDWARE(Must({"findmnt", "-no", "SOURCE", "-T", "."}).starts_with("/dev/"),
                 "a temporary folder on a disk");
  Trace("DiskWriteInit", {"file", "data"});
  int64_t bytes = 0;
  for (const nlohmann::json& event : Events("DiskWriteInit", {"--focus", "use_file"})) {
    bytes += event["fields"]["bytes"].get<int64_t>();
    EXPECT_GT(event["fields"]["latency"], 0);
  }
  EXPECT_GE(bytes, 65536);
}

TEST_P(KernelEvents, FaultsHaveTheirAddress) {
  const uint64_t address = std::stoull(Trace("page-faults", {"fault"}));
  EXPECT_THAT(Events("page-faults", {"--focus", "touch_page"}).dump(),
              HasSubstr(fmt::format(R"("address":"{:#x}")", address)));
}

TEST_P(KernelEvents, TracepointsKeepTheirText) {
  Must(Recorder({"--stackwalk", "sched:sched_process_exec", "--", "env", program_}));
  EXPECT_EQ(Events("sched:sched_process_exec").back()["fields"]["filename"], program_);
}

TEST_P(KernelEvents, UprobeCountsCalls) {
  SKIP_UNLESS(access("/sys/bus/event_source/devices/uprobe", F_OK) == 0, "uprobes");
  Trace("uprobe:./events:ask_parent", {"calls", "300"});
  EXPECT_EQ(Folded().Count(), 300);
  EXPECT_TRUE(AllMatch(Folded().Physical(), "^_start;.*;main;make_calls;ask_parent$"));
}

TEST_P(KernelEvents, CyclesKeepTheirPeriod) {
  Trace("cycles", {"crowd"});
  const Stacks stacks = Folded({"--weight", "period"});
  EXPECT_GT(stacks.Count("compete;spin"), stacks.Count() / 2);
  EXPECT_GT(Events("cycles", {"--limit", "1"})[0]["fields"]["period"], 0);
}

TEST_P(KernelEvents, MoreThanSixtyFourKinds) {
  Trace("latency+FILE_IO+syscalls:sys_enter_get*+syscalls:sys_enter_set*+syscalls:sys_exit_get*",
        {"calls", "200"});
  EXPECT_GT(Json({"info"})["events"].size(), 64);
  ExpectCalls(kCall, 200);
  ExpectCalls("syscalls:sys_exit_getppid", 200);
  EXPECT_GT(Folded({"--event", "CSwitch"}).Count("make_calls;usleep"), 0);
}

TEST_P(KernelEvents, InsideAPidNamespace) {
  Must(Words{"unshare", "--pid", "--fork"} +
       Recorder({"--stackwalk", kCall + "+CSwitch", "--", program_, "calls", "300"}));
  ExpectCalls(kCall, 300);
  EXPECT_LT(Json({"info"})["processes"][0]["pid"], 10);
  EXPECT_EQ(Events(kCall)[0]["fields"]["result"], 1);
  EXPECT_GT(Folded({"--event", "CSwitch", "--weight", "wait"}).Count("usleep"), 25'000);
}

TEST_P(KernelEvents, PerfStillCountsItsOwnEvents) {
  NEEDS_TOOL("perf");
  Child recorder(
      Recorder({"--stackwalk", kCall + "+raw_syscalls:sys_enter", "--", program_, "hang"}),
      folder_);
  ASSERT_TRUE(recorder.AwaitOutput("ready"));
  const Outcome counted =
      Run({"unshare", "--mount", "sh", "-c",
           "mount -t tracefs nodev /sys/kernel/tracing; perf stat -x, -e " + kCall +
               " -e raw_syscalls:sys_enter --filter id==$1 -- $0 calls 400",
           program_, std::to_string(SYS_getppid)});
  EXPECT_THAT(counted.err, HasSubstr("400,," + kCall));
  EXPECT_THAT(counted.err, HasSubstr("400,,raw_syscalls:sys_enter"));
  kill(recorder.pid(), SIGTERM);
  recorder.Wait();
}

TEST_P(KernelEvents, OverloadIsCountedByKindAndNeverStallsTheProgram) {
  constexpr int kCalls = 300'000;
  Must(Recorder({"--stackwalk", kCall + "+ThreadCreate", "--", "sh", "-c",
                 "kill -STOP $PPID; $0 storm $1; kill -CONT $PPID", program_,
                 std::to_string(kCalls)}));
  const nlohmann::json events = Json({"info"})["events"];
  EXPECT_GT(events[0]["lost"], 0);
  // The shell asks for its parent too.
  EXPECT_EQ(events[0]["count"].get<int>() + events[0]["lost"].get<int>(), kCalls + 1);
}

using EventNames = InFolder;

TEST_F(EventNames, MistakesAreExplained) {
  const auto complaint = [&](const std::string& events) {
    const Outcome outcome = Cairn({"record", "--stackwalk", events, "--", "touch", "ran"});
    EXPECT_NE(outcome.status, 0) << events;
    return outcome.err;
  };
  EXPECT_THAT(complaint("Profile+CSwich"), HasSubstr("CSwitch"));
  EXPECT_THAT(complaint("RegOpenKey"), HasSubstr("only on Windows"));
  EXPECT_THAT(complaint("HeapAlloc"), HasSubstr("--heap"));
  EXPECT_THAT(complaint("Profile+"), HasSubstr("empty"));
  EXPECT_THAT(complaint("uprobe:libc:maloc"), HasSubstr("malloc"));
  EXPECT_EQ(Must({"ls", "-A"}), "");
}

TEST_F(EventNames, AreListedWithoutMountingAnything) {
  SKIP_UNLESS(geteuid() == 0, "root, for tracepoints");
  const std::string listed =
      Must({"unshare", "--mount", "sh", "-c",
            "umount -q /sys/kernel/tracing; umount -qR /sys/kernel/debug; $0 events sched_switch; "
            "ls /sys/kernel/tracing",
            CairnPath()});
  EXPECT_THAT(listed, testing::ContainsRegex("sched:sched_switch +Has prev_comm"));
  EXPECT_THAT(listed, testing::Not(HasSubstr("available_events")));
}

}  // namespace
}  // namespace cairn::test
