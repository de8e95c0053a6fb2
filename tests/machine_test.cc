#include <bpf/bpf.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "base/clock.h"
#include "base/file_descriptor.h"
#include "support/recording.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

const std::string kPlain = "^_start;.*main;outer;middle;burn";

class WholeMachine : public EachCapture {
 protected:
  Words Recorder(const Words& flags) {
    return Words{CairnPath(), "record", "-F", "1999", "--capture", GetParam()} + flags;
  }
  // Samples a busy process until it has had some CPU time, however loaded the machine is.
  void Attach(const Child& program) {
    std::filesystem::remove(Path("profile.cairn"));  // An earlier one would end the wait at once.
    Child recorder(Recorder({"-p", std::to_string(program.pid())}), folder_);
    ASSERT_TRUE(Eventually([&] {
      return Cairn({"info"}).status == 0 && Json({"info"})["events"][0]["count"] >= 100;
    }));
    kill(recorder.pid(), SIGINT);
    EXPECT_EQ(recorder.Wait().status, 0);
  }
  Stacks Burning() { return Folded().Physical().With("burn"); }
};
FOR_EACH_CAPTURE(WholeMachine);

TEST_P(WholeMachine, AttachFollowsPresentAndFutureTasks) {
  const std::string path = Compile({"events.c"});
  Must({"mkfifo", "fifo"});
  const Child program({path, "grow", "fifo"}, folder_);
  ASSERT_TRUE(program.AwaitOutput("ready"));
  Child recorder(Recorder({"-p", std::to_string(program.pid())}), folder_);
  ASSERT_TRUE(Eventually([&] { return Cairn({"info"}).status == 0; }));
  const Child sender({path, "send", "fifo"}, folder_);
  EXPECT_EQ(recorder.Wait().status, 0);
  const Stacks stacks = Folded().Physical().With("spin");
  EXPECT_GT(stacks.Count("^_*(clone|thread_start).*in_old_thread;spin"), 50);
  EXPECT_GT(stacks.Count("^_*(clone|thread_start).*in_new_thread;compete;spin"), 50);
  EXPECT_GT(stacks.Count("^_start;.*in_child;compete;spin"), 100);
  EXPECT_EQ(Json({"info"})["processes"].size(), 3);
}

TEST_P(WholeMachine, ReplacedBinaryKeepsItsOwnNames) {
  const Child program({Compile({"shapes.c"}), "plain", "60000"}, folder_);
  ASSERT_TRUE(Eventually(
      [&] { return ReadFile("/proc/" + std::to_string(program.pid()) + "/comm") == "program\n"; }));
  std::filesystem::rename(Compile({"fibers.c"}, {}, "other"), Path("program"));
  Attach(program);
  EXPECT_TRUE(AllMatch(Burning(), kPlain, 50));
}

TEST_P(WholeMachine, TextOnHugePagesKeepsItsNames) {
  for (const std::string linker : {"bfd", "lld"}) {
    const Child program(
        {Compile({"huge_text.c"}, {"-no-pie", "-Wl,-z,max-page-size=4096", "-fuse-ld=" + linker})},
        folder_);
    ASSERT_TRUE(program.AwaitOutput("ready"));
    Attach(program);
    EXPECT_TRUE(AllMatch(Burning(), "^_start;.*main;outer;burn", 50)) << linker;
  }
}

TEST_P(WholeMachine, ACopyOfAllOfALibrarysTextKeepsItsNames) {
  for (const std::string linker : {"bfd", "lld"}) {
    Compile({"copied_text.c"}, {"-shared", "-fPIC", "-DLIBRARY", "-fuse-ld=" + linker},
            "libwork.so");
    const Child program({Compile({"copied_text.c"}, {Path("libwork.so")})}, folder_);
    ASSERT_TRUE(program.AwaitOutput("ready"));
    Attach(program);
    EXPECT_TRUE(AllMatch(Burning(), "^_start;.*main;outer;burn", 50)) << linker;
  }
}

TEST_P(WholeMachine, DurationEndsTheRecordingAndLeavesTheCommandRunning) {
  Write("go-on", "");
  const Nanoseconds launched = Now();
  // The command ends only when it is told to, so nothing but -d can complete the file.
  Child recorder(Recorder({"--delay", "0.5", "-d", "0.4", "--", "sh", "-c",
                           "while [ -e go-on ]; do :; done; exit 7"}),
                 folder_);
  EXPECT_TRUE(recorder.AwaitOutput("Next: cairn"));
  EXPECT_GE(Now() - launched, 900 * kMillisecond);
  const nlohmann::json info = Json({"info"});
  std::filesystem::remove(Path("go-on"));
  EXPECT_EQ(recorder.Wait().status, 7);
  EXPECT_GE(info["duration_s"], 0.4);
  EXPECT_GT(info["events"][0]["count"], 0);
  EXPECT_EQ(Json({"info"}), info);
}

TEST_P(WholeMachine, NothingIsRecordedDuringTheDelay) {
  const Outcome outcome = Run(Recorder({"--delay", "3600", "--", Compile({"shapes.c"}), "plain"}));
  EXPECT_THAT(outcome.err, HasSubstr("--delay had not run out"));
  EXPECT_THAT(outcome.err, HasSubstr(" 0 samples"));
}

TEST_P(WholeMachine, AllTakesTheNamespaceAndNothingElse) {
  SKIP_UNLESS(geteuid() == 0, "root, for namespaces");
  const Child outsider({Compile({"shapes.c"}, {}, "outsider"), "plain", "60000"}, folder_);
  Compile({"shapes.c"});
  // The recorder's command only waits for a process that it did not start.
  Must(Words{"unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
             R"(mkfifo go done; (cat go; ./program plain; echo >done) & "$@"; true)", "sh"} +
       Recorder({"-a", "--", "sh", "-c", "echo >go; cat done"}));
  EXPECT_TRUE(AllMatch(Burning(), kPlain, 100));
  EXPECT_EQ(Folded().Count("^(outsider|cairn);.*(burn|Pump)"), 0);
}

TEST_P(WholeMachine, ContainerIsReadThroughItsOwnRoot) {
  SKIP_UNLESS(geteuid() == 0, "root, for namespaces");
  Compile({"shapes.c"}, {"-g", "-static"});
  Must({"objcopy", "--only-keep-debug", "program", "program.debug"});
  Must({"objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", "program"});
  // The link is absolute, so it leads nowhere outside the container.
  Record({"unshare", "--pid", "--fork", "--mount", "sh", "-c",
          "mkdir root; mount -t tmpfs tmpfs root; mv program root; mv program.debug root/kept; "
          "ln -s /kept root/program.debug; exec chroot root /program plain 1000"});
  EXPECT_TRUE(AllMatch(Burning(), kPlain, 100));
  EXPECT_GT(Folded().Count(R"(folded_in_\[i\])"), 100);
}

using Privilege = Recording;

TEST_F(Privilege, KilledRecorderLeavesNoProgramLoaded) {
  NEEDS_BPF();
  const Child program({Compile({"events.c"}), "hang"}, folder_);
  Child recorder(
      {CairnPath(), "record", "--capture", "kernel", "--stackwalk", "Profile+CSwitch+SyscallEnter",
       "--stackwalk", "uprobe:./program:ask_parent", "-p", std::to_string(program.pid())},
      folder_);
  ASSERT_TRUE(Eventually([&] { return Cairn({"info"}).status == 0; }));
  std::set<uint32_t> loaded;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/" + std::to_string(recorder.pid()) + "/fdinfo")) {
    const std::string info = ReadFile(entry.path()).value_or("");
    const size_t at = info.find("prog_id:");
    if (at != std::string::npos) loaded.insert(std::stoul(info.substr(at + 8)));
  }
  ASSERT_GT(loaded.size(), 5);
  kill(recorder.pid(), SIGKILL);
  recorder.Wait();
  // The kernel frees them after a grace period.
  EXPECT_TRUE(Eventually([&] {
    return std::ranges::none_of(
        loaded, [](uint32_t id) { return !!FileDescriptor(bpf_prog_get_fd_by_id(id)); });
  }));
}

TEST_F(Privilege, ForbiddenRecordingNamesTheSetting) {
  SKIP_UNLESS(geteuid() == 0, "root, to become another user");
  SKIP_UNLESS(std::stoi(Must({"cat", "/proc/sys/kernel/perf_event_paranoid"})) > 0,
              "kernel.perf_event_paranoid above 0");
  std::filesystem::permissions(folder_, std::filesystem::perms::all);
  std::filesystem::copy(CairnPath(), Path("cairn"));
  const Outcome outcome =
      Run({"unshare", "--pid", "--fork", "--mount-proc", "setpriv", "--reuid=65534",
           "--regid=65534", "--clear-groups", "./cairn", "record", "-a", "-d", "0.1"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("sysctl kernel.perf_event_paranoid=0"));
}

}  // namespace
}  // namespace cairn::test
