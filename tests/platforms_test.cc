// What differs between machines: their kernels, their limits, and what they have installed.
#include <re2/re2.h>
#include <unistd.h>

#include <filesystem>

#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Preempted = Recording;

// It can fail only where a tracepoint's program can be preempted: on Linux 7.0 or later, with
// preempt=full.
TEST_F(Preempted, NoForkOrExecIsLost) {
  NEEDS_BPF();
  const Outcome outcome =
      Cairn({"record", "--capture", "kernel", "--stackwalk", "syscalls:sys_enter_getppid", "--",
             Compile({"preempted_forks.c"}), "500"});
  NEEDS_HARDWARE(outcome.status != 77, "a machine that allows real-time priorities");
  EXPECT_TRUE(AllMatch(Folded().Physical(), "^_start;.*;main;report;syscall$", 500)) << outcome.err;
}

class ThisMachine : public Recording {
 protected:
  // Empty if it works.
  std::string ObstacleTo(const std::string& ability, const Words& launcher) const {
    const auto report =
        nlohmann::json::parse(Must(launcher + Words{CairnPath(), "doctor", "--system", "--json"}));
    for (const nlohmann::json& entry : report.at("abilities")) {
      if (entry.at("ability") != ability) continue;
      EXPECT_EQ(entry.at("works"), entry.at("obstacle").get<std::string>().empty());
      return entry.at("obstacle");
    }
    throw std::runtime_error("no " + ability);
  }
};

TEST_F(ThisMachine, TheDoctorAgreesWithTheRecorder) {
  NEEDS_BPF();
  const Words record = {CairnPath(), "record", "--capture", "kernel", "--", "true"};
  EXPECT_EQ(ObstacleTo("kernel_capture", {}), "");
  EXPECT_EQ(Run(record).status, 0);
  const Words without = {"setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all"};
  EXPECT_THAT(ObstacleTo("kernel_capture", without), HasSubstr("CAP_BPF"));
  EXPECT_THAT(Run(without + record).err, HasSubstr("CAP_BPF"));
  EXPECT_EQ(ObstacleTo("counters", {}).empty(),
            Cairn({"record", "--stackwalk", "instructions", "--", "true"}).status == 0);
}

TEST_F(ThisMachine, TheDoctorGivesTheLimitToSet) {
  EXPECT_THAT(ObstacleTo("open_files", {"prlimit", "--nofile=200:200"}),
              ContainsRegex("is 200.*ulimit -n [0-9]+"));
}

TEST_F(ThisMachine, BareKernelFramesAreExplained) {
  NEEDS_BPF();
  const Words without = {"setpriv", "--bounding-set=-syslog", "--inh-caps=-all"};
  NEEDS_HARDWARE(Must(without + Words{"head", "-1", "/proc/kallsyms"}).starts_with("00000000"),
                 "a kernel that hides its addresses");
  EXPECT_THAT(ObstacleTo("kernel_names", without), HasSubstr("CAP_SYSLOG"));
  const Outcome outcome =
      Run(without + Words{CairnPath(), "record", "--capture", "copy", "--", "dd", "if=/dev/urandom",
                          "of=/dev/null", "bs=1M", "count=50"});
  EXPECT_THAT(outcome.err, HasSubstr("CAP_SYSLOG"));
}

TEST_F(ThisMachine, CallsThatAreNewerThanTheHeadersHaveNames) {
  NEEDS_BPF();
  Write("new.c",
        "#include <unistd.h>\nint main(void) { syscall(452, -1, 0, 0, 0); syscall(462, 0, 0, 0); "
        "}\n");
  Must({"cc", "new.c", "-o", "new"});
  Record({"./new"}, {"--stackwalk", "SyscallEnter"});
  EXPECT_THAT(MustCairn({"dump"}),
              testing::AllOf(HasSubstr("syscall=fchmodat2"), HasSubstr("syscall=mseal")));
}

TEST_F(ThisMachine, TheVersionNamesACommit) {
  NEEDS_TOOL("git");
  const Outcome head = Run({"git", "-C", SourcePath(""), "rev-parse", "--short=7", "HEAD"});
  const std::string version = MustCairn({"--version"});
  EXPECT_THAT(version,
              HasSubstr(head.status == 0 ? "(" + head.out.substr(0, 7) : "(unknown commit)"));
}

TEST_F(ThisMachine, WhatTheBuildLacksIsNamed) {
  const std::string script = SourcePath("scripts/find-missing");
  EXPECT_EQ(Run({script}).err, "");
  const Outcome outcome =
      Run({script, Write("needs",
                         "program\tsh\tbash\nprogram\tno-such\tfirst\n"
                         "header\tno/such.h\tsecond\nlibrary\tlibno.a\tthird\n")});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              testing::AllOf(HasSubstr("the header no/such.h"),
                             HasSubstr("install first second third\n"), Not(HasSubstr("bash"))));
}

using Tarball = Recording;

TEST_F(Tarball, RecordsNamesAndServesInAnEmptyRoot) {
  NEEDS_BPF();
  for (const char* tool : {"umoci", "dpkg-query", "curl"}) NEEDS_TOOL(tool);
  Must({SourcePath("packaging/make-tarball"), std::filesystem::path(CairnPath()).parent_path()});
  Compile({"shapes.c"}, {"-static"});
  Write("inside", R"(set -e
    mkdir -p root/{proc,sys,dev,cairn} && cp program root && tar xf cairn-*.tar.gz --strip-components=1 -C root/cairn
    mount -t proc proc root/proc; mount --rbind /sys root/sys; mount --rbind /dev root/dev
    exec chroot root /cairn/bin/cairn "$@")");
  const Words inside = {"unshare", "--mount", "bash", "inside"};
  Must(inside + Words{"record", "--capture", "kernel", "--", "/program", "plain", "200"});
  const Stacks stacks(Must(inside + Words{"export", "--format", "folded"}));
  EXPECT_TRUE(AllMatch(stacks.Physical().With(";burn"), "^_start;.*main;outer;middle;burn", 100));

  const Child viewer(inside + Words{"view", "--no-open"}, folder_);
  ASSERT_TRUE(viewer.AwaitOutput("\n"));
  std::string url;
  ASSERT_TRUE(RE2::PartialMatch(viewer.Out(), R"((http://\S+))", &url));
  EXPECT_THAT(Must({"curl", "--silent", "--fail", "--noproxy", "*", url}), HasSubstr("<script"));

  // A preloaded library reaches the command, but not Cairn. Nor does a colon in its path matter.
  Must({"cp", "-r", "root/cairn", "a: b"});
  Write("library.c", "");
  Must({"cc", "-shared", "library.c", "-o", "library.so"});
  const std::string maps =
      Must({"env", "LD_PRELOAD=./library.so", "a: b/bin/cairn", "record", "--", "sh", "-c",
            "grep -c r-xp.*library.so /proc/self/maps /proc/$PPID/maps -h | cut -c1; grep -m1 -o "
            "'b/lib/cairn/libc.so' /proc/$PPID/maps"});
  EXPECT_THAT(maps, ContainsRegex("^[1-9]\n0\nb/lib/cairn/libc.so"));

  // The image holds the same folder.
  Must({"sh", "-c",
        "mkdir image && tar xf cairn-*.oci.tar -C image && umoci unpack --image image:$(umoci ls "
        "--layout image) bundle"});
  EXPECT_EQ(Must({"bundle/rootfs/usr/local/bin/cairn", "--version"}), MustCairn({"--version"}));
  EXPECT_THAT(Read("root/cairn/share/doc/cairn/bundled/SOURCES"), HasSubstr("glibc"));
  EXPECT_THAT(Read("root/cairn/share/doc/cairn/bundled/libc6"), HasSubstr("Lesser General Public"));
}

}  // namespace
}  // namespace cairn::test
