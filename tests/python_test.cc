// What does not depend on Python's version: the ways to run one, and to read its frames.
#include "support/python.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <fstream>

#include "binary/elf_symbols.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kHot = R"(;<module>_\[py\];hot_\[py\];hot.<locals>.loop_\[py\])";

using DebianPython = PythonRecording;

TEST_F(DebianPython, EachChoiceOfFramesShowsItsOwn) {
  Record(Scene("hot"));
  const Words focus = {"--focus", "hot.<locals>.loop"};
  EXPECT_TRUE(AllMatch(Folded(focus), std::string("^python3;_start;.*") + kHot, 100));
  EXPECT_EQ(Folded(focus).Count("EvalFrame"), 0);
  EXPECT_TRUE(AllMatch(RuntimeFrames(focus), R"(^python3(;[^;]*_\[py\])+$)", 100));
  const Stacks native = Folded(focus + Words{"--frames", "native"});
  EXPECT_TRUE(AllMatch(native, ";_PyEval_EvalFrameDefault", 100));
  EXPECT_EQ(native.Count(R"(_\[py\])"), 0);
  EXPECT_GT(RuntimeFrames().Count("^python3;_start;"), 0);
  EXPECT_EQ(Folded({"--addresses"}).Count(R"(_\[py\])"), 0);
  EXPECT_EQ(Cairn({"tree", "--frames", "some"}).status, 2);
}

TEST_F(DebianPython, EveryHookCarriesFrames) {
  for (const std::string event :
       {"SyscallEnter", "SyscallExit", "CSwitch", "uprobe:libc:getppid"}) {
    SCOPED_TRACE(event);
    Record(Scene("tasks"), {"--stackwalk", event});
    EXPECT_GT(RuntimeFrames().Count(R"(<module>_\[py\];tasks_\[py\];run_\[py\];)"), 0);
  }
}

class PythonReading : public PythonRecording {};

TEST_F(PythonReading, ExportsCarryTheFrames) {
  Record(Scene("hot"));
  const uint64_t count = Folded().Count(kHot);
  ASSERT_GT(count, 100);
  for (const std::string format : {"folded", "firefox", "pprof", "cairn"}) {
    SCOPED_TRACE(format);
    MustCairn({"export", "--format", format, "-o", "exported"});
    EXPECT_EQ(RuntimeFrames({"exported", "--weight", "count"}).Count(kHot), count);
  }
  EXPECT_GT(Folded({"exported", "--frames", "native"}).Count("EvalFrameDefault"), count);
  EXPECT_THAT(MustCairn({"export", "--format", "svg"}), HasSubstr("hot_[py]"));
}

TEST_F(PythonReading, AnnotateShowsTheSource) {
  Record(Scene("hot"));
  EXPECT_THAT(MustCairn({"annotate", "--function", "hot.<locals>.loop"}),
              HasSubstr("total += step(i)"));
}

TEST_F(PythonReading, AnnotateDoubtsASourceThatHasChanged) {
  const std::string script = "import os\ndef mark(): os.getppid()\nmark()\n";
  Write("marks.py", script);
  Record({Python(), "marks.py"}, Markers());
  const Words annotate = {"annotate", "--function", "mark_[py]"};
  EXPECT_THAT(MustCairn(annotate), HasSubstr("marks.py\n"));
  Write("marks.py", "\n" + script);
  EXPECT_THAT(MustCairn(annotate), HasSubstr("marks.py (written since the recording began"));
}

TEST_F(PythonReading, NamesakesInOtherFilesStayApart) {
  Must({"mkdir", "shop", "blog"});
  for (const std::string folder : {"shop", "blog"})
    Write(folder + "/views.py", "import os\ndef run(n):\n  for _ in range(n): os.getppid()\n");
  const auto record = [&](const std::string& file, const std::string& calls) {
    Record({Python(), "-c", "import shop.views, blog.views; " + calls},
           Markers() + Words{"-o", file});
  };
  record("old", "shop.views.run(9); blog.views.run(2)");
  record("new", "shop.views.run(3); blog.views.run(7)");
  const auto by_module = [&](const Words& command, const std::string& pointer) {
    std::map<std::string, int> found;
    const nlohmann::json report = Json(command + Words{"--frames", "runtime"});
    for (const nlohmann::json& row : report["functions"]) {
      if (row["function"] == "run")
        found[row["module"]] = row[nlohmann::json::json_pointer(pointer)];
    }
    return found;
  };
  using Rows = std::map<std::string, int>;
  EXPECT_EQ(by_module({"top", "old"}, "/self"), (Rows{{"shop/views.py", 9}, {"blog/views.py", 2}}));
  EXPECT_EQ(by_module({"diff", "old", "new"}, "/self/change"),
            (Rows{{"shop/views.py", -6}, {"blog/views.py", 5}}));
  EXPECT_THAT(MustCairn({"diff", "old", "new"}), HasSubstr("run (blog/views.py)"));
  EXPECT_EQ(Cairn({"top", "old", "--collapse-module", "blog/views.py"}).err, "");
  record("part", "shop.views.run(4)");
  EXPECT_EQ(by_module({"diff", "old", "part"}, "/self/change"),
            (Rows{{"shop/views.py", -5}, {"blog/views.py", -2}}));
}

TEST_F(PythonReading, DiffPairsScriptsButNotFilesThatBothHave) {
  for (const std::string name : {"shop", "blog"})
    Write(name + ".py", "import os\nos.getppid()\ndef run(): os.getppid()\n");
  for (const std::string name : {"shop", "blog"}) {
    Write("to_" + name + ".py",
          "import os, shop, blog\ndef main(): os.getppid()\nmain()\n" + name + ".run()\n");
    Record({Python(), "-m", "to_" + name}, Markers() + Words{"-o", name});
  }
  std::map<std::string, int> changes;
  const nlohmann::json report = Json({"diff", "shop", "blog", "--frames", "runtime"});
  for (const nlohmann::json& row : report["stacks"]) {
    if (row["change"] != 0) changes[row["stack"].back()] = row["change"];
  }
  EXPECT_EQ(changes, (std::map<std::string, int>{{"run (shop.py)", -1}, {"run (blog.py)", 1}}));
}

TEST_F(PythonReading, ATaskIsStillPythonsAfterAnExportToPprof) {
  Record(Scene("tasks"), Markers());
  MustCairn({"export", "--format", "pprof", "-o", "exported"});
  EXPECT_EQ(RuntimeFrames({"exported"}).Count(R"(\[task left\]_\[py\])"), 1);
}

TEST_F(PythonReading, LimitsAreMarked) {
  Record(Scene("too_deep"), Markers());
  EXPECT_TRUE(
      AllMatch(RuntimeFrames(), R"(^python3;\[broken\];\[unread Python frames\]_\[py\];too_deep)"));
  EXPECT_EQ(Json({"doctor"})["findings"][0]["cause"], "runtime_frames");
  Record(Scene("huge"), Markers());
  EXPECT_TRUE(AllMatch(RuntimeFrames(), R"(;huge_\[py\];x{1000}x{24} \[cut\]_\[py\]$)"));
}

using PythonRunning = PythonRecording;

TEST_F(PythonRunning, EmbeddedInAnyWay) {
  SKIP_UNLESS(access("/usr/bin/python3-config", X_OK) == 0, "python3-dev");
  const std::string headers = "-I" + Ask("sysconfig.get_path('include')");
  const std::string library = "python" + Ask("sysconfig.get_python_version()");
  const std::string archive = Ask("sysconfig.get_config_var('LIBPL')") + "/lib" + library + ".a";
  // The second has no symbols at all, and exports nothing. Debian 13's archive lacks some hashes.
  for (const Words& flags :
       {Words{"-l" + library}, Words{archive, "-no-pie", "-s", "-lm", "-lz", "-lexpat",
                                     "-Wl,--unresolved-symbols=ignore-all"}}) {
    Record({Compile({"python/embed.c"}, Words{headers} + flags)}, Markers());
    EXPECT_TRUE(
        AllMatch(RuntimeFrames(), R"(^program;<module>_\[py\];outer_\[py\];inner_\[py\]$)"));
    if (flags.size() > 1) continue;
    EXPECT_TRUE(AllMatch(Folded(), R"(;_start;.*;outer_\[py\];host_calls;inner_\[py\];)"));
  }
}

TEST_F(PythonRunning, NamesAreNewAfterItStartsAgain) {
  for (const std::string python : {"python-3.9", "python-3.12", "python-3.13", "python-3.14"}) {
    NEEDS_TOOL(python);
    const std::string folder = Ask(python, "sysconfig.get_config_var('LIBDIR')");
    const std::string program = Compile(
        {"python/restarts.c"},
        {"-I" + Ask(python, "sysconfig.get_path('include')"), "-L" + folder, "-Wl,-rpath," + folder,
         "-lpython" + Ask(python, "sysconfig.get_python_version()")});
    Record({"env", "PYTHONHOME=" + Ask(python, "sys.base_prefix"), program}, Markers());
    const Stacks stacks = RuntimeFrames();
    for (int round = 0; round < 4; ++round) {
      EXPECT_EQ(stacks.Count(fmt::format(R"(;\[task t{0}\]_\[py\];job_{0}_\[py\]$)", round)), 1)
          << python << stacks.Heaviest();
    }
  }
}

TEST_F(PythonRunning, AYoungerThreadIsNotTakenForTheGilsHolder) {
  Record(Scene("succession"), {"--stackwalk", "CSwitch"});
  const std::string waits = Json({"waits", "--frames", "runtime", "--thread", "ticker"}).dump();
  EXPECT_NE(waits.find("[waiting for the GIL]"), std::string::npos);
  EXPECT_EQ(waits.find("innocent"), std::string::npos) << waits;
}

TEST_F(PythonRunning, InAContainerAmongAllProcesses) {
  Write("run", "mount -t tmpfs none /mnt && cp " + Python() + " /mnt/snake && exec /mnt/snake " +
                   Script("scenes.py") + " hot");
  Must({"unshare", "--pid", "--fork", "--mount-proc", CairnPath(), "record", "-a", "--", "unshare",
        "--pid", "--fork", "--mount-proc", "sh", "run"});
  EXPECT_GT(RuntimeFrames({"--process", "snake"}).Count(kHot), 200);
}

TEST_F(PythonRunning, UnderProbesOnItsHeap) {
  Write("waits.py",
        "import os, time\nprint('waiting', flush=True)\nwhile not os.path.exists('go'): "
        "time.sleep(.01)\n"
        "def grow(): return bytearray(777777)\ngrow()\n");
  TraceRunning({Python(), "waits.py"});
  EXPECT_GE(RuntimeFrames({"--weight", "bytes"}).Count(R"(<module>_\[py\];grow_\[py\]$)"), 777777);
}

TEST_F(PythonRunning, TracingItsHeapNeverLetsTheGilGo) {
  NEEDS_TOOL("python-3.13");
  const std::string library = Compile({"python/under_gil.c"}, {"-shared", "-fPIC"});
  EXPECT_EQ(Trace({"python-3.13", Script("scenes.py"), "exclusive", library}).status, 0);
}

TEST_F(PythonRunning, UnderItsJit) {
  NEEDS_TOOL("python-3.14");
  const Outcome outcome =
      Cairn({"record", "--", "env", "PYTHON_JIT=1", "python-3.14", Script("scenes.py"), "hot"});
  EXPECT_THAT(outcome.err, Not(HasSubstr("warning")));
  const Words focus = {"--focus", "hot.<locals>.loop"};
  EXPECT_GT(Folded(focus + Words{"--frames", "native"}).Count(R"(_\[j\])"), 100);
  EXPECT_TRUE(AllMatch(Folded(focus).Without("broken"), kHot, 200));
  EXPECT_EQ(Folded(focus).Count(R"(_\[py\];[^;]*_\[j\])"), 0);
}

TEST_F(PythonRunning, InAGreenlet) {
  for (const std::string python : {"python-3.9", "python-3.12"}) {
    NEEDS_TOOL(python);
    Record({python, Script("scenes.py"), "greenlets"}, Markers());
    EXPECT_TRUE(AllMatch(RuntimeFrames(), R"(^[^;]*;[^;]*started_\[py\];[^;]*inner_\[py\]$)"));
    EXPECT_TRUE(AllMatch(Folded(), R"(started_\[py\];.*list_sort.*inner_\[py\])"));
  }
}

TEST_F(PythonRunning, WithoutFramesOneLineSaysWhy) {
  const auto expect_only = [&](const Words& arguments, const std::string& reason) {
    const Words lines =
        absl::StrSplit(Cairn(Words{"record"} + arguments).err, '\n', absl::SkipEmpty());
    ASSERT_EQ(lines.size(), reason.empty() ? 1 : 2);
    EXPECT_THAT(lines[0], HasSubstr(reason));
    EXPECT_EQ(Folded().Count(R"(_\[py\])"), 0);
    EXPECT_GT(Folded().Count("_PyEval_EvalFrameDefault"), 100);
  };
  expect_only(Words{"--capture", "copy", "--"} + Scene("hot"), "only the kernel capture");
  expect_only(Words{"--no-runtime-frames", "--"} + Scene("hot"), "");

  const auto image = ElfImage::Open(Python());
  const ModuleAddress version = FindExport(*image, "Py_Version").value().start;
  Must({"cp", Python(), "future"});
  const auto set_minor = [&](const auto* at) {
    std::fstream(Path("future"), std::ios::in | std::ios::out)
        .seekp(at - image->file_bytes().data() + 2)
        .put(99);
  };
  set_minor(image->BytesAt(version).data());
  // Since 3.13 the runtime's state starts with a cookie, and the version again.
  const Bytes runtime = image->BytesAt(FindExport(*image, "_PyRuntime").value().start);
  if (AsText(runtime).starts_with("xdebugpy")) set_minor(runtime.data() + 8);
  expect_only({"--", "./future", Script("scenes.py"), "hot"}, "it is version 3.99");
}

TEST_F(DebianPython, ASlowDiskDoesNotDelayTheFrames) {
  const std::string library = Compile({"disturb.c"}, {"-shared", "-fPIC"}, "disturb.so");
  Write("slow-disk", "");
  Must(Words{"env", "LD_PRELOAD=" + library, CairnPath(), "record"} + Markers() +
       Words{"--", Python(), "-c", "import os, time; time.sleep(0.5); os.getppid()"});
  EXPECT_TRUE(AllMatch(RuntimeFrames(), R"(;<module>_\[py\]$)"));
}

// The shell stops the recorder for longer than all of Python takes.
TEST_F(DebianPython, TheCommandWaitsForItsReader) {
  Record({"sh", "-c",
          "kill -STOP $PPID; (sleep 0.5; kill -CONT $PPID) & exec env " + Python() +
              " -c 'import os; os.getppid()'"},
         Markers());
  EXPECT_TRUE(AllMatch(RuntimeFrames({"--process", "python"}), R"(^python3;<module>_\[py\]$)"));
}

TEST_F(DebianPython, ACommandThatStopsItselfStaysStopped) {
  Record({"sh", "-c",
          "(sleep 0.5; echo first >order; kill -CONT $$) & kill -STOP $$; echo second >>order",
          "a.py"});
  EXPECT_EQ(Must({"cat", "order"}), "first\nsecond\n");
}

TEST_F(DebianPython, ACommandThatWasNotHeldGetsNoSignal) {
  const std::string script = "trap 'echo continued' CONT; sleep 1 & wait $!; echo $?";
  EXPECT_EQ(MustCairn({"record", "-d", "0.2", "--", "sh", "-c", script, "a.py"}), "0\n");
}

TEST_F(DebianPython, ACommandThatCairnCouldNotContinueIsNotHeld) {
  EXPECT_EQ(Must({"timeout", "-s", "KILL", "60", "setpriv", "--bounding-set", "-kill", CairnPath(),
                  "record", "--", "setsid", "setpriv", "--reuid", "65534", Python(), "-c",
                  "print('ran')"}),
            "ran\n");
}

TEST_F(DebianPython, FramesFromBeforeTheReaderKnewOfThemAreMarked) {
  Record({"sh", "-c",
          "kill -STOP $PPID; " + Python() + " -c 'import os; os.getppid()'; kill -CONT $PPID"},
         Markers());
  EXPECT_TRUE(AllMatch(Folded({"--process", "python"}), R"(;\[broken\];.*unread Python)"));
}

}  // namespace
}  // namespace cairn::test
