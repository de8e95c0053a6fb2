// What a recording knows of its date, its machine and its processes.
#include "ingest/process_details.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <zstd.h>

#include <csignal>
#include <filesystem>

#include "support/foreign_file.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The file, and then what each Zstandard frame in it holds.
std::string UnpackedBytes(const std::string& file) {
  std::string all = file;
  for (size_t at = 0; (at = file.find("\x28\xb5\x2f\xfd", at)) != std::string::npos; ++at) {
    const size_t packed = ZSTD_findFrameCompressedSize(&file[at], file.size() - at);
    if (ZSTD_isError(packed) != 0) continue;
    std::string plain(4 << 20, 0);
    const size_t size = ZSTD_decompress(plain.data(), plain.size(), &file[at], packed);
    EXPECT_EQ(ZSTD_isError(size), 0) << ZSTD_getErrorName(size);
    all += plain.substr(0, size);
  }
  return all;
}

// The values of `info --json`, with those that are not known as empty.
struct DescribedProcess {
  int pid = 0;
  int parent = 0;
  std::string name;
  Words command_line;
  std::string cgroup;
  std::string container;
};

class Details : public ForeignFile {
 protected:
  std::vector<DescribedProcess> Processes(const std::string& name = "",
                                          const std::string& file = "profile.cairn") const {
    std::vector<DescribedProcess> found;
    const nlohmann::json info = Json({"info", file});
    for (nlohmann::json process : info["processes"]) {
      const auto take = [&]<typename T>(const char* key, T& value) {
        if (!process[key].is_null()) value = process[key].get<T>();
      };
      DescribedProcess one{.pid = process["pid"], .name = process["name"]};
      take("parent", one.parent);
      take("command_line", one.command_line);
      take("cgroup", one.cgroup);
      take("container", one.container);
      if (name.empty() || one.name == name) found.push_back(one);
    }
    return found;
  }

  // In whole seconds since the epoch.
  int64_t Started(const std::string& file = "profile.cairn") const {
    return std::stoll(Must({"date", "+%s", "-d", Json({"info", file}).at("started")}));
  }

  void ExpectThisMachine(const std::string& file = "profile.cairn") const {
    utsname system{};
    uname(&system);
    EXPECT_EQ(Json({"info", file})["host"], system.nodename);
    EXPECT_EQ(Json({"info", file})["kernel"], system.release);
  }
};

// Each of the three ways to learn them: in the kernel, from /proc, and from inside the process.
class LiveDetails : public Details, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "kernel") {
      NEEDS_BPF();
    } else if (GetParam() == "copy") {
      NEEDS_PERF_EVENTS();
    }
    Compile({"arguments.c"});
  }

  static Words Recorder() {
    return Words{CairnPath(), "record"} +
           (GetParam() == "shim" ? Words{"--heap"} : Words{"-F", "1999", "--capture", GetParam()});
  }
  std::string RecordScript(const std::string& script) const {
    return Must(Recorder() + Words{"--", "sh", "-c", script});
  }
  // Whether the recording that is being written has the command line of `program` yet.
  bool HasCommandLine() const {
    if (Cairn({"info"}).status != 0) return false;
    const std::vector<DescribedProcess> found = Processes("program");
    return !found.empty() && !found[0].command_line.empty();
  }
  // /proc is read a moment after the exec, so for the copy capture a process must live that long.
  static bool ReadsAtOnce() { return GetParam() != "copy"; }
  static std::string OwnCgroup() {
    return ChooseCgroup(ParseCgroups(ReadFile("/proc/self/cgroup").value_or("")));
  }
};
INSTANTIATE_TEST_SUITE_P(Capture, LiveDetails, testing::Values("kernel", "copy", "shim"),
                         [](const auto& parameter) { return parameter.param; });

TEST_P(LiveDetails, CommandAndItsForkedChild) {
  const Words command = {"./program", "200", "fork", "", "two words", "caf\xc3\xa9\n"};
  const int64_t before = Now(CLOCK_REALTIME) / kSecond;
  Child recorder(Recorder() + Words{"--"} + command, folder_);
  const pid_t recorder_pid = recorder.pid();
  const int pid = std::stoi(recorder.Wait().out);
  EXPECT_GE(Started(), before);
  EXPECT_LE(Started(), Now(CLOCK_REALTIME) / kSecond);
  ExpectThisMachine();
  ASSERT_EQ(Processes("program").size(), 2);
  for (const DescribedProcess& process : Processes("program")) {
    EXPECT_EQ(process.command_line, command);
    EXPECT_EQ(process.parent, process.pid == pid ? recorder_pid : pid);
    EXPECT_EQ(process.cgroup, OwnCgroup());
  }
}

TEST_P(LiveDetails, EachShortProcessOfAParallelBuildHasItsOwn) {
  std::map<int, std::string> files;
  for (const std::string& line :
       SortedLines(RecordScript("seq -f file-%g.cc 120 | xargs -P 6 -n 1 ./program 3"))) {
    files[std::stoi(line)] = line.substr(line.find(' ') + 1);
  }
  int known = 0;
  for (const DescribedProcess& process : Processes("program")) {
    if (process.command_line.empty() && !ReadsAtOnce()) continue;
    EXPECT_THAT(process.command_line, ElementsAre("./program", "3", files.at(process.pid)));
    ++known;
  }
  // A process that got no sample is not in the recording.
  EXPECT_GE(known, GetParam() == "shim" ? 120 : (ReadsAtOnce() ? 100 : 1));
}

// The recorder is stopped while one process runs three programs, so /proc then has only the last.
TEST_P(LiveDetails, AreNeverThoseOfALaterExec) {
  for (const char* name : {"first", "second"}) std::filesystem::copy(Path("program"), Path(name));
  Write("go-on", "");
  // A process under the shim would wait for the recorder.
  const std::string stop = GetParam() == "shim" ? "" : "kill -STOP $PPID; ";
  Child recorder(
      Recorder() +
          Words{"--", "sh", "-c", stop + "exec ./first 30 exec ./second 30 exec ./program 30 wait"},
      folder_);
  ASSERT_TRUE(recorder.AwaitOutput("wait"));
  kill(recorder.pid(), SIGCONT);
  ASSERT_TRUE(Eventually([&] { return HasCommandLine(); }));
  std::filesystem::remove(Path("go-on"));
  ASSERT_EQ(recorder.Wait().status, 0);
  Words command = {"./program", "30", "wait"};
  EXPECT_EQ(Processes("program").at(0).command_line, command);
  for (const std::string name : {"second", "first"}) {
    command = Words{"./" + name, "30", "exec"} + command;
    EXPECT_EQ(Processes(name).at(0).command_line, ReadsAtOnce() ? command : Words{}) << name;
  }
}

TEST_P(LiveDetails, AreTakenBeforeTheProgramCanRewriteThem) {
  RecordScript("exec ./program 200 erase");
  const Words words = Processes("program").at(0).command_line;
  EXPECT_THAT(words,
              ElementsAre("./program", "200", AnyOf("erase", ReadsAtOnce() ? "erase" : "xxxxx")));
}

TEST_P(LiveDetails, LongCommandLineIsCutAndMarked) {
  const Words start = {"./program", "200", std::string(20'000, 'a')};
  const std::string fills(kMaxCommandLineBytes - sizeof "./program" - sizeof "200" - 20'001 - 1,
                          'b');
  Must(Recorder() + Words{"--"} + start + Words{fills});
  EXPECT_EQ(Processes("program").at(0).command_line, start + Words{fills});
  Must(Recorder() + Words{"--"} + start + Words{fills + "cdef", "dropped"});
  EXPECT_EQ(Processes("program").at(0).command_line, (start + Words{fills + "c", "[cut short]"}));
}

TEST_P(LiveDetails, ContainerComesFromTheCgroupAtExec) {
  const Words mounts = SortedLines(Run({"findmnt", "-no", "TARGET", "-t", "cgroup2"}).out);
  SKIP_UNLESS(geteuid() == 0, "root, to make a cgroup");
  SKIP_UNLESS(!mounts.empty(), "cgroup v2");
  std::string own;
  for (const CgroupPath& one : ParseCgroups(ReadFile("/proc/self/cgroup").value_or(""))) {
    if (one.hierarchy == 0 && one.path != "/") own = one.path;
  }
  const std::string id = fmt::format("{:064x}", getpid());
  const std::string cgroup = own + "/docker-" + id + ".scope";
  std::error_code error;
  SKIP_UNLESS(std::filesystem::create_directory(mounts[0] + cgroup, error), "a writable cgroup");
  std::filesystem::copy(Path("program"), Path("outside"));
  Run(Recorder() +
      Words{"--", "sh", "-c",
            R"(sh -c 'echo $$ >$0/cgroup.procs; exec ./program 200 fork' "$0"; ./outside 200)",
            mounts[0] + cgroup});
  EXPECT_TRUE(Eventually([&] { return std::filesystem::remove(mounts[0] + cgroup, error); }));
  ASSERT_EQ(Processes("program").size(), 2);
  for (const DescribedProcess& process : Processes("program")) {
    EXPECT_EQ(process.cgroup, cgroup);
    EXPECT_EQ(process.container, id);
  }
  EXPECT_EQ(Processes("outside").at(0).container, ContainerOf(OwnCgroup()));
}

TEST_P(LiveDetails, CanBeLeftOut) {
  const auto unpacked = [&](const Words& flags) {
    Must(Recorder() + flags + Words{"--", "sh", "-c", "./program 100 fork $0; true", "hunter2"});
    return UnpackedBytes(Read("profile.cairn"));
  };
  EXPECT_THAT(unpacked({}), HasSubstr("hunter2"));
  EXPECT_THAT(unpacked({"--no-command-lines"}), Not(HasSubstr("hunter2")));
  EXPECT_EQ(Json({"info"})["command"], "sh");
  ASSERT_EQ(Processes("program").size(), 2);
  for (const DescribedProcess& process : Processes("program")) {
    EXPECT_THAT(process.command_line, IsEmpty());
    EXPECT_NE(process.parent, 0);
  }
}

using RunningDetails = LiveDetails;
FOR_EACH_CAPTURE(RunningDetails);

TEST_P(RunningDetails, OfAnAttachedProcess) {
  Write("go-on", "");
  const Child program({"./program", "10", "wait", "hunter2"}, folder_);
  ASSERT_TRUE(program.AwaitOutput("wait"));
  const Words attach = Recorder() + Words{"-p", std::to_string(program.pid())};
  Child recorder(attach, folder_);
  ASSERT_TRUE(Eventually([&] { return HasCommandLine(); }));
  kill(recorder.pid(), SIGINT);
  ASSERT_EQ(recorder.Wait().status, 0);
  const DescribedProcess process = Processes("program").at(0);
  EXPECT_THAT(process.command_line, ElementsAre("./program", "10", "wait", "hunter2"));
  EXPECT_EQ(process.parent, getpid());
  EXPECT_EQ(process.cgroup, OwnCgroup());

  Must(attach + Words{"--no-command-lines", "-d", "0.5"});
  EXPECT_EQ(Processes("program").at(0).parent, getpid());
  EXPECT_THAT(UnpackedBytes(Read("profile.cairn")), Not(HasSubstr("hunter2")));
}

TEST_P(RunningDetails, OfAllProcessesHaveTheNamespacesIds) {
  SKIP_UNLESS(geteuid() == 0, "root, for namespaces");
  Write("go-on", "");
  Must(Words{"unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
             R"(./program 10 wait >ready & until [ -s ready ]; do :; done; "$@"; true)", "sh"} +
       Recorder() + Words{"-a", "--", "./program", "300", "new"});
  ASSERT_EQ(Processes("program").size(), 2);
  for (const DescribedProcess& process : Processes("program")) {
    const bool is_old = process.pid == 2;
    EXPECT_EQ(process.command_line,
              (is_old ? Words{"./program", "10", "wait"} : Words{"./program", "300", "new"}));
    EXPECT_EQ(process.parent, is_old ? 1 : 3);
  }
}

// Inside a cgroup namespace, /proc gives paths from that namespace's root.
TEST_P(RunningDetails, CgroupsAreThoseOfTheRecordersNamespace) {
  SKIP_UNLESS(geteuid() == 0, "root, for namespaces");
  Must(Words{"unshare", "--cgroup"} + Recorder() + Words{"--", "./program", "200"});
  EXPECT_EQ(Processes("program").at(0).cgroup, "/");
  EXPECT_THAT(Processes("program").at(0).command_line, ElementsAre("./program", "200"));
}

class ShownDetails : public Details {
 protected:
  // Only the recorded command has the word "s3cret". Only its children have "a.cc" and "b c.cc".
  void SetUp() override {
    NEEDS_PERF_EVENTS();
    Compile({"arguments.c"});
    Write("build", "./program 200 -O2 a.cc & ./program 200 -O2 'b c.cc'; wait");
    Record({"sh", "build", "s3cret"});
  }
};

TEST_F(ShownDetails, InfoTellsNamesakesApart) {
  const nlohmann::json info = Json({"info"});
  const std::string text = MustCairn({"info"});
  for (const char* key : {"started", "host", "kernel"}) {
    EXPECT_THAT(text, HasSubstr("  " + info.at(key).get<std::string>() + "\n"));
  }
  EXPECT_THAT(text, HasSubstr("program … a.cc\n"));
  EXPECT_THAT(text, HasSubstr("program … 'b c.cc'\n"));
}

TEST_F(ShownDetails, TableGroupsByThem) {
  const DescribedProcess process = Processes("program").at(0);
  const nlohmann::json table =
      Json({"table", "--focus", "work", "--by", "parent,command_line,cgroup,container"});
  Words command_lines;
  for (const nlohmann::json& row : table["rows"]) {
    command_lines.push_back(row["command_line"]);
    EXPECT_EQ(row["parent"], process.parent);
    EXPECT_EQ(row["cgroup"], process.cgroup);
    EXPECT_EQ(row["container"], process.container);
  }
  EXPECT_THAT(command_lines, testing::UnorderedElementsAre("./program 200 -O2 a.cc",
                                                           "./program 200 -O2 'b c.cc'"));
}

// This is the table of docs/recording.md, which people rely on before they share a file.
TEST_F(ShownDetails, ExportsCarryOnlyTheArgumentsThatTheDocsSay) {
  const auto carried = [&](const std::string& format, const Words& flags = {}) {
    MustCairn(Words{"export", "--format", format, "-o", "exported"} + flags);
    const std::string bytes = UnpackedBytes(Must({"gzip", "-dcf", "exported"}));
    EXPECT_THAT(bytes, HasSubstr("work")) << format;
    Words found;
    for (const char* word : {"s3cret", "a.cc", "b c.cc"}) {
      if (bytes.find(word) != std::string::npos) found.emplace_back(word);
    }
    return found;
  };
  EXPECT_THAT(carried("cairn"), ElementsAre("s3cret", "a.cc", "b c.cc"));
  const DescribedProcess one = Processes("program").at(0);
  EXPECT_THAT(carried("cairn", {"--process", std::to_string(one.pid)}),
              ElementsAre("s3cret", one.command_line.at(3)));
  EXPECT_THAT(carried("firefox"), ElementsAre("s3cret"));
  EXPECT_THAT(carried("pprof"), ElementsAre("s3cret"));
  EXPECT_THAT(carried("folded"), IsEmpty());
  EXPECT_THAT(carried("svg"), IsEmpty());
}

using ImportedDetails = Details;

TEST_F(ImportedDetails, OfPerfData) {
  NEEDS_TOOL("perf");
  NEEDS_PERF_EVENTS();
  const Words perf = {"perf", "record", "-q", "-N", "-e", "cpu-clock:u"};
  const Words command = {"--", Compile({"arguments.c"}), "50", "fork"};
  const int64_t before = Now(CLOCK_REALTIME) / kSecond;
  const int pid = std::stoi(Must(perf + Words{"-k", "monotonic"} + command));
  EXPECT_GE(Started("perf.data"), before);
  EXPECT_LE(Started("perf.data"), Now(CLOCK_REALTIME) / kSecond);
  ExpectThisMachine("perf.data");
  ASSERT_EQ(Processes("program", "perf.data").size(), 2);
  for (const DescribedProcess& process : Processes("program", "perf.data")) {
    EXPECT_TRUE(process.pid == pid || process.parent == pid);
  }
  // Without -k, the file does not relate its clock to the date.
  Must(perf + command);
  EXPECT_TRUE(Json({"info", "perf.data"})["started"].is_null());
}

TEST_F(ImportedDetails, OfFirefoxProfiles) {
  const auto made = [&](const std::string& start_ms) {
    return Write("input", R"({"meta": {"startTime": )" + start_ms + R"(, "interval": 1},
      "threads": [{"pid": 1, "tid": 1, "stringArray": [], "stackTable": {"length": 0},
        "samples": {"length": 2, "stack": [null, null], "time": [2500, 2501]}}]})");
  };
  EXPECT_EQ(Started(made("1700000000000")), 1'700'000'002);
  EXPECT_TRUE(Json({"info", made("0")})["started"].is_null());
}

TEST_F(ImportedDetails, OfPprofProfiles) {
  NEEDS_TOOL("go");
  Write("heap.go", R"go(package main
import ("os"; "runtime/pprof")
func main() { pprof.Lookup("goroutine").WriteTo(os.Stdout, 0) })go");
  const int64_t before = Now(CLOCK_REALTIME) / kSecond;
  Write("input", Must({"go", "run", "heap.go"}));
  EXPECT_GE(Started("input"), before);
  EXPECT_LE(Started("input"), Now(CLOCK_REALTIME) / kSecond);
}

}  // namespace
}  // namespace cairn::test
