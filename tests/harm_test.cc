// A command behaves under the recorder as it does alone, and no file of the user's is damaged.
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class Harm : public Recording {
 protected:
  void SetUp() override { NEEDS_PERF_EVENTS(); }
  std::string Owner(const std::string& name) const { return Must({"stat", "-c%u:%g", name}); }
};

TEST_F(Harm, SignalsGoToTheCommandWhichMayTakeItsTime) {
  const std::string script = R"(
    for name in INT QUIT USR1 USR2 HUP; do trap "echo got $name" $name; done
    trap 'sleep 2.5; $0 plain 100; exit 3' TERM
    echo ready
    while sleep 0.05; do :; done)";
  Child recorder({"env", "--default-signal", CairnPath(), "record", "--", "sh", "-c", script,
                  Compile({"shapes.c"})},
                 folder_);
  ASSERT_TRUE(recorder.AwaitOutput("ready"));
  for (const int signal : {SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGHUP}) {
    kill(recorder.pid(), signal);
    EXPECT_TRUE(recorder.AwaitOutput(std::string("got ") + sigabbrev_np(signal)));
  }
  kill(recorder.pid(), SIGTERM);
  EXPECT_EQ(recorder.Wait().status, 3);
  EXPECT_GT(Folded().Count("middle;burn"), 40);
}

TEST_F(Harm, AShortageIsNamedAndNeverACrash) {
  Compile({"shapes.c"});
  const auto expect_truth = [&](const std::string& limit, const std::string& advice) {
    std::filesystem::remove(Path("profile.cairn"));
    const Outcome outcome =
        Run({"prlimit", limit, CairnPath(), "record", "--", "./program", "plain", "30"});
    ASSERT_THAT(outcome.status, testing::AnyOf(0, 125)) << limit << outcome.err;
    if (outcome.status == 0 && Folded().Count("^program;_start;.*burn") > 0) return;
    EXPECT_THAT(outcome.err, testing::ContainsRegex(advice)) << limit;
  };
  for (int descriptors = 8; descriptors <= 44; descriptors += 3)
    expect_truth("--nofile=" + std::to_string(descriptors), "ulimit -n");
  for (int megabytes = 50; megabytes <= 200; megabytes += 25)
    expect_truth("--as=" + std::to_string(megabytes << 20), "ulimit|out of memory");
}

TEST_F(Harm, ALimitOnFileSizesIsNamed) {
  const Outcome outcome =
      Run({"prlimit", "--fsize=1000000", CairnPath(), "record", "--heap", "--", "true"});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, testing::HasSubstr("ulimit -f"));
}

TEST_F(Harm, CtrlCReachesTheCommandOnceAndEndsAShellLoop) {
  NEEDS_TOOL("script");
  Write("command",
        "trap 'echo >>caught; sleep 0.3; trap - INT; kill -INT $$' INT; touch ready; sleep 20");
  Write("loop",
        "for round in 1 2; do echo >>rounds; " + CairnPath() + " record -- sh command; done");
  Run({"env", "--default-signal", "sh", "-c",
       "(until [ -e ready ]; do sleep 0.05; done; sleep 0.3; printf '\\3') | script -qc 'exec bash "
       "loop' /dev/null"});
  EXPECT_EQ(Read("caught"), "\n");
  EXPECT_EQ(Read("rounds"), "\n");
  EXPECT_THAT(Cairn({"info"}).err, testing::Not(HasSubstr("cut short")));
}

TEST_F(Harm, ClosedDescriptorsStayClosedAndTakeNoFile) {
  Must({"sh", "-c", "$0 record -- sh -c '! [ -e /proc/$$/fd/2 ]' 2>&- <&-", CairnPath()});
  EXPECT_THAT(Read("profile.cairn"), testing::Not(HasSubstr("cairn: ")));
  EXPECT_THAT(Cairn({"info"}).err, testing::Not(HasSubstr("damaged")));
  EXPECT_THAT(Run({"sh", "-c", "$0 info >&-", CairnPath()}).err, HasSubstr("cannot write"));
}

TEST_F(Harm, RootFollowsAnotherUsersLinkOnlyToTheirOwn) {
  SKIP_UNLESS(geteuid() == 0, "root");
  Record({"true"});
  Write("precious", "precious");
  Must({"sh", "-c",
        "mkdir theirs; cd theirs; touch own; ln -s ../precious file; ln -s .. folder; "
        "ln -s ../absent dangling; ln -s own fair; chown -hR 65534 .; ln -s theirs/file ../chain"});
  for (const std::string path :
       {"theirs/file", "theirs/folder/precious", "theirs/dangling", "chain"}) {
    EXPECT_THAT(Cairn({"record", "-o", path, "--", "true"}).err, HasSubstr("another user's link"));
    EXPECT_THAT(Cairn({"info", "-o", path}).err, HasSubstr("another user's link"));
  }
  Must({"sh", "-c",
        "mkdir -m 1777 open; cp precious open; ln -s ../open theirs; chown -h 65534 theirs/open"});
  EXPECT_THAT(Cairn({"info", "-o", "theirs/open/precious"}).err, HasSubstr("another user's link"));
  MustCairn({"info", "-o", "theirs/open/new"});
  EXPECT_EQ(Read("precious") + Read("open/precious"), "preciousprecious");
  EXPECT_FALSE(std::filesystem::exists(Path("absent")));
  MustCairn({"info", "-o", "theirs/fair"});
  EXPECT_EQ(Read("theirs/own"), MustCairn({"info"}));
  EXPECT_EQ(Owner("theirs/own"), "65534:0\n");
}

TEST_F(Harm, StandardOutputByItsPathKeepsWhatTheShellWrote) {
  Record({"true"});
  Must({"sh", "-c", "{ echo before; $0 info -o /dev/stdout; echo after; } >log", CairnPath()});
  EXPECT_EQ(Read("log"), "before\n" + MustCairn({"info"}) + "after\n");
  EXPECT_THAT(Run({"sh", "-c", "$0 info -o /dev/stdin <log", CairnPath()}).err,
              HasSubstr("not open for writing"));
  EXPECT_THAT(Run({"sh", "-c", "$0 record -o /dev/stdout -- echo hello >piped", CairnPath()}).err,
              HasSubstr("hello"));
  EXPECT_THAT(Cairn({"info", "piped"}).err,
              testing::AnyOf("", HasSubstr("warning: the recording has no")));
  EXPECT_THAT(Read("piped"), testing::Not(HasSubstr("hello\n")));
}

TEST_F(Harm, AsAContainersFirstProcessItReapsOrphans) {
  SKIP_UNLESS(geteuid() == 0, "root, for namespaces");
  const std::string script =
      "orphan=$(sleep 0.1 >/dev/null & echo $!); "
      "timeout 60 sh -c \"while kill -0 $orphan; do sleep 0.05; done\"";
  Must({"unshare", "--pid", "--fork", "--mount-proc", CairnPath(), "record", "--", "sh", "-c",
        script});
}

TEST_F(Harm, NothingIsWrittenOverACommandsPrompt) {
  NEEDS_TOOL("script");
  Write("command", "printf 'Sure? '; sleep 1.5; echo yes");
  EXPECT_THAT(Must({"script", "-qec", CairnPath() + " record -- sh command", "/dev/null"}),
              HasSubstr("Sure? yes"));
}

TEST_F(Harm, UnderSudoFilesBelongToItsUser) {
  SKIP_UNLESS(geteuid() == 0, "root");
  const Words sudo = {"env", "SUDO_UID=1234", "SUDO_GID=567", CairnPath()};
  Must(sudo + Words{"record", "--", "true"});
  Must(sudo + Words{"info", "-o", "report"});
  EXPECT_EQ(Owner("profile.cairn"), "1234:567\n");
  EXPECT_EQ(Owner("report"), "1234:567\n");
}

TEST_F(Harm, AFailedExportKeepsTheEarlierFile) {
  Record({Compile({"shapes.c"}), "plain", "50"});
  Write("out.svg", "earlier");
  Must({"chmod", "640", "out.svg"});
  const std::string before = Must({"ls", "-A"});
  const Words arguments = {CairnPath(), "export", "--format", "svg", "-o", "out.svg"};
  EXPECT_THAT(Run(Words{"prlimit", "--fsize=200"} + arguments).err,
              HasSubstr("cannot write out.svg"));
  EXPECT_EQ(Read("out.svg"), "earlier");
  EXPECT_EQ(Must({"ls", "-A"}), before);
  Must(arguments);
  EXPECT_THAT(Read("out.svg"), HasSubstr("<svg"));
  EXPECT_EQ(Must({"stat", "-c%a", "out.svg"}), "640\n");
  EXPECT_EQ(MustCairn({"export", "-o", "/dev/stdout"}), MustCairn({"export"}));
}

}  // namespace
}  // namespace cairn::test
