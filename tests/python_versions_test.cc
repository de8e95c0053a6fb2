// What must hold for each CPython.
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "runtimes/python/build.h"
#include "support/machine.h"
#include "support/python.h"

namespace cairn::test {
namespace {

class EachPython : public PythonRecording, public testing::WithParamInterface<std::string> {
 protected:
  std::string Python() const override {
    return GetParam() == "debian" ? kDebianPython : "python-" + GetParam();
  }

  // In the scene `allocates`, function number n makes an array of 50,000 + n bytes and a zero.
  void ExpectMadeFunctionsKeepTheirSizes() const {
    const int header = Minor() >= 15 ? 32 : 0;
    const nlohmann::json rows = Json({"table", "--frames", "runtime", "--focus", "/^made_/", "--by",
                                      "function", "--columns", "max:bytes"})["rows"];
    ASSERT_EQ(rows.size(), 40);
    for (const nlohmann::json& row : rows) {
      const int number = std::stoi(row["function"].get<std::string>().substr(5));
      EXPECT_EQ(row["max:bytes"], 50'001 + number + header) << row;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Python, EachPython,
                         testing::Values("debian", "3.8", "3.9", "3.10", "3.12", "3.13", "3.13t",
                                         "3.14", "3.14t", "3.15"),
                         [](const auto& version) {
                           return absl::StrReplaceAll(version.param, {{".", "_"}});
                         });

std::map<std::string, int> OffsetsOf(const cairn_python_layout& layout) {
#define FIELD(name) {#name, layout.name}
#define FIXED(name) {#name, CAIRN_PYTHON_##name}
  return {FIELD(head),
          FIELD(runtime_interpreters),
          FIELD(runtime_gil),
          FIELD(interpreter_next),
          FIELD(interpreter_id),
          FIELD(interpreter_threads),
          FIELD(interpreter_modules),
          FIELD(interpreter_gil),
          FIELD(gil_holder),
          FIELD(gil_locked),
          FIELD(thread_previous),
          FIELD(thread_next),
          FIELD(thread_id),
          FIELD(thread_frame),
          FIELD(loop_outer),
          FIELD(thread_frames_top),
          FIELD(frame_previous),
          FIELD(frame_code),
          FIELD(frame_position),
          FIELD(frame_locals),
          FIELD(frame_generator),
          FIELD(frame_owner),
          FIELD(generator_frame),
          FIELD(frame_copy),
          FIELD(code_name),
          FIELD(code_file),
          FIELD(code_lines),
          FIELD(code_first_line),
          FIELD(code_flags),
          FIELD(code_arguments),
          FIELD(code_instructions),
          FIELD(code_first_shown),
          FIELD(code_copies),
          FIELD(text_kind_shift),
          FIELD(text_ascii),
          FIELD(text_other),
          FIELD(type_keys),
          FIXED(TYPE),
          FIXED(SIZE),
          FIXED(MODULE_DICT),
          FIXED(BYTES),
          FIXED(TEXT_STATE),
          FIXED(DICT_KEYS),
          FIXED(DICT_VALUES),
          FIXED(SET_USED),
          FIXED(SET_MASK),
          FIXED(SET_TABLE),
          FIXED(TYPE_SIZE),
          FIXED(TYPE_FLAGS),
          FIXED(TYPE_DICT_OFFSET),
          FIXED(312_THREAD_EXCEPTIONS),
          FIXED(312_GENERATOR_EXCEPTIONS),
          FIXED(312_EXCEPTIONS_PREVIOUS),
          FIXED(312_CODE_FRAME_WORDS),
          FIXED(312_CHUNK_FRAMES)};
#undef FIELD
#undef FIXED
}

TEST_P(EachPython, OffsetsAreThoseOfItsHeaders) {
  const std::string headers = Ask("sysconfig.get_path('include')");
  SKIP_UNLESS(access((headers + "/Python.h").c_str(), R_OK) == 0, "Python's headers");
  const InterpreterBuild build = python::Describe(*ElfImage::Open(Ask("sys.executable")));
  const std::map<std::string, int> offsets = OffsetsOf(build.description.python.layout);
  const Words lines =
      absl::StrSplit(Must({Compile({"python/offsets.c"}, {"-w", "-DNDEBUG", "-I" + headers})}),
                     '\n', absl::SkipEmpty());
  EXPECT_GT(lines.size(), 35);
  for (const std::string& line : lines) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, ' ');
    EXPECT_EQ(offsets.at(parts.first), std::stoi(parts.second)) << parts.first;
  }
}

// In one_caller.py, a function's name is its caller's and one more part.
bool IsPossible(const std::string& stack) {
  const Words frames = absl::StrSplit(absl::StrReplaceAll(stack, {{"_[py]", ""}}), ';');
  std::string caller;
  for (size_t depth = 1; depth < frames.size(); ++depth) {
    const std::string& name = frames[depth];
    const bool is_outermost =
        (depth == 2 && frames[1] == "<module>") || (depth == 4 && frames[3].ends_with("run"));
    if (name == "t" && !is_outermost) return false;
    if (name.starts_with("t_") && name.substr(0, name.rfind('_')) != caller) return false;
    if (name != "[waiting for the GIL]") caller = name;
  }
  return true;
}

TEST_P(EachPython, NoStackIsImpossible) {
  MustCairn({"record", "-F", "19999", "--", "env", "OPENBLAS_NUM_THREADS=1", Python(),
             Script("one_caller.py"), "8"});
  const Stacks whole = RuntimeFrames().With(R"(_\[py\])").Without(R"(\[broken\])");
  for (const auto& [stack, count] : whole.weights()) EXPECT_TRUE(IsPossible(stack)) << stack;
  EXPECT_GE(whole.Count(), 100'000);
  EXPECT_GE(whole.Count(),
            0.995 * Folded({"--frames", "native"}).Count("_PyEval_EvalFrameDefault"));
  EXPECT_GT(whole.With(R"(t_(even|odd)_f\d+_in)").weights().size(), 300);
  if (Run({Python(), "-c", "import numpy"}).status == 0) {
    EXPECT_GT(Folded().Count(R"(;t_numpy_\[py\];.)"), 100);
  }
  // A sort's key runs inside the sort, and a property inside the search for it.
  EXPECT_EQ(Folded().Without(R"(\[broken\])").Count(R"(t_sorts_key_\[py\];.*(list_sort|map_next))"),
            0);
  EXPECT_TRUE(AllMatch(Folded().Without(R"(\[broken\])").With(R"(t_builds_get_\[py\])"),
                       R"(t_builds_\[py\];(.*GetAttr.*;)?t_builds_get_\[py\](;.*)?$)", 100));
}

TEST_P(EachPython, FramesAndLinesAreThoseOfTraceback) {
  const auto truth = nlohmann::json::parse(
      MustCairn(Words{"record"} + Markers() + Words{"--", Python(), Script("markers.py")}));
  const nlohmann::json events = Json({"dump", "--frames", "runtime"})["events"];
  ASSERT_EQ(events.size(), truth.size());
  ASSERT_GT(events.size(), 200);
  for (size_t i = 0; i < events.size(); ++i) {
    nlohmann::json frames = nlohmann::json::array();
    for (const nlohmann::json& frame : events[i]["stack"]) {
      frames.insert(frames.begin(),
                    nlohmann::json::array(
                        {frame["function"], frame.value("file", ""), frame.value("line", 0)}));
    }
    ASSERT_EQ(frames, truth[i]) << i;
  }
}

TEST_P(EachPython, ACallbackStandsInsideTheCThatCalledIt) {
  Record(Scene("callback"));
  // On arm64, the stack has only libffi's nameless functions.
  const std::string ffi = kMachineFolder == "x86_64/" ? "ffi_call" : "libffi";
  EXPECT_TRUE(AllMatch(Folded().With(R"(spin_\[py\])").Without(R"(\[broken\])"),
                       R"(;callback_\[py\];.*)" + ffi + R"(.*;qsort.*compare_\[py\];spin_\[py\])",
                       50));
  EXPECT_EQ(Folded().Count(R"(_\[py\];.*(EvalFrame|_TAIL_CALL|Vectorcall).*_\[py\])"), 0);
}

TEST_P(EachPython, DeepStacksAreWhole) {
  Record(Scene("deep"), Markers());
  const Stacks stacks = RuntimeFrames();
  EXPECT_EQ(stacks.Count(R"(;deep_\[py\];[^;]*straight_\[py\](;[^;]*straight_\[py\]){1000}$)"), 1);
  EXPECT_EQ(stacks.Count(R"(;deep_\[py\](;[^;]*through_c_\[py\]){301}$)"), 1);
  EXPECT_EQ(stacks.Count("broken"), 0);
}

TEST_P(EachPython, ThreadsHaveTheirNamesAndFramesWithTheGilReleased) {
  Record(Scene("released"));
  for (const std::string number : {"1", "2"}) {
    EXPECT_TRUE(
        AllMatch(Folded({"--thread", "squeezer with a long name " + number}).With("deflate"),
                 R"(run_\[py\];[^;]*squeeze_\[py\];)", 20));
  }
}

TEST_P(EachPython, ASubinterpretersFramesFollowTheMainOnes) {
  Record(Scene("subinterpreter"), Markers());
  EXPECT_TRUE(
      AllMatch(RuntimeFrames(), R"(;subinterpreter_\[py\];<module>_\[py\];inside_\[py\]$)"));
}

TEST_P(EachPython, ShortLivedFunctionsKeepTheirOwnNames) {
  Record(Scene("forks"), Markers());
  const nlohmann::json events = Json({"dump", "--frames", "runtime"})["events"];
  ASSERT_EQ(events.size(), 20);
  for (size_t i = 0; i < events.size(); ++i)
    EXPECT_EQ(events[i]["stack"][0]["function"], fmt::format("child_{:02}", i));
}

TEST_P(EachPython, ACoroutineNamesItsTask) {
  Record(Scene("tasks"), Markers());
  const Stacks stacks = RuntimeFrames();
  const bool has_awaiters = Minor() >= 14;
  const auto count = [&](const std::string& awaiters, const std::string& task) {
    return stacks.Count(R"(_run_\[py\];)" + (has_awaiters ? awaiters : "") + R"(\[task )" + task +
                        R"(\]_\[py\];[^;]*(leaf|late)_\[py\]$)");
  };
  const std::string chain = R"(\[awaited by Task-1\]_\[py\];\[awaited by middle\]_\[py\];)";
  EXPECT_EQ(count(chain, "left"), 1) << stacks.Heaviest();
  EXPECT_EQ(count(chain, R"(Task-\d)"), 1);
  EXPECT_EQ(count(R"(\[awaited by a, b\]_\[py\];)", "shared"), 1);
}

TEST_P(EachPython, AWaitForTheGilNamesItsHolder) {
  Record(Words{"env", "PYTHON_GIL=1"} + Scene("gil"),
         {"--stackwalk", "CSwitch+ReadyThread+Profile"});
  double waited = 0;
  double blamed = 0;
  const nlohmann::json report = Json({"waits", "--frames", "runtime", "--thread", "starved"});
  for (const nlohmann::json& wait : report["waits"]) {
    // Before its function runs, the thread waits for whoever is starting it.
    if (!wait["stack"].dump().ends_with(R"(starve_[py]","[waiting for the GIL]_[py]"])")) continue;
    waited += wait["wait_ms"].get<double>();
    for (const nlohmann::json& waker : wait["wakers"]) {
      if (!waker["stack"].empty() && waker["stack"].back().get<std::string>().ends_with("hog_[py]"))
        blamed += waker["wait_ms"].get<double>();
    }
  }
  EXPECT_GT(waited, 30);
  EXPECT_GT(blamed, 0.8 * waited) << report;
}

TEST_P(EachPython, AThreadTakesOnlyItsOwnName) {
  Record(Scene("watching"), Markers());
  const nlohmann::json table = Json({"table", "--by", "thread_name"});
  EXPECT_EQ(RuntimeFrames().Count(R"(watch_\[py\]$)"), 1);
  EXPECT_EQ(table.dump().find("watched"), std::string::npos) << table;
}

TEST_P(EachPython, AThrowIntoADelegateIsWholeOrMarked) {
  Record(Scene("thrown"), Markers());
  EXPECT_TRUE(AllMatch(RuntimeFrames(), R"((;\[broken\];|;thrown_\[py\];).*inner_\[py\]$)"));
}

TEST_P(EachPython, AProcessIdThatIsUsedAgainBringsNoOldNames) {
  Must(Words{"unshare", "--pid", "--fork", "--mount-proc", CairnPath(), "record"} + Markers() +
       Words{"--"} + Scene("reborn"));
  for (const char number : std::string("01234"))
    EXPECT_EQ(RuntimeFrames().Count(std::string(";job_") + number), 1) << number;
}

TEST_P(EachPython, ADeadlockIsSeenByAttaching) {
  const Child stuck(Scene("deadlock"), folder_);
  ASSERT_TRUE(stuck.AwaitOutput("waiting"));
  usleep(200'000);
  MustCairn({"record", "--stackwalk", "CSwitch", "-d", "0.2", "-p", std::to_string(stuck.pid())});
  EXPECT_TRUE(AllMatch(RuntimeFrames({"--thread", "stuck"}), R"(run_\[py\];.*take_first_\[py\]$)"));
  EXPECT_GT(RuntimeFrames().Count(R"(;deadlock_\[py\];.*take_second_\[py\]$)"), 0);
}

TEST_P(EachPython, AHolderThatIsBlockedIsNamed) {
  const Child stuck(Words{"env", "PYTHON_GIL=1"} + Scene("hang"), folder_);
  ASSERT_TRUE(stuck.AwaitOutput("waiting"));
  usleep(100'000);
  MustCairn({"record", "--stackwalk", "CSwitch", "-d", "0.3", "-p", std::to_string(stuck.pid())});
  const nlohmann::json wait =
      Json({"waits", "--frames", "runtime", "--thread", "want"})["waits"].at(0);
  const nlohmann::json& waker = wait["wakers"].at(0);
  EXPECT_THAT(waker["stack"].dump(), testing::EndsWith(R"(hold_[py]"])")) << wait;
  EXPECT_GT(waker["wait_ms"].get<double>(), 0.9 * wait["wait_ms"].get<double>());
}

TEST_P(EachPython, DamagedFramesAreMarked) {
  Record(Scene("damaged"), Markers());
  EXPECT_EQ(Json({"info"})["stacks"]["causes"], nlohmann::json({{"runtime_frames", 15}}));
  EXPECT_TRUE(AllMatch(Folded({"--frames", "native"}).Physical(), "^_start;", 15));
  ASSERT_EQ(Trace(Scene("damaged")).status, 0);
  EXPECT_GE(RuntimeFrames({"--weight", "outstanding"}).Count(R"(\[broken\].*unread Python)"),
            15 * 123456);
}

TEST_P(EachPython, ATrueCrashUnderTheShimIsAsItWouldBe) {
  EXPECT_EQ(Trace(Scene("crashes")).status, 128 + SIGSEGV);
  const Outcome handled = Trace(Words{"env", "PYTHONFAULTHANDLER=1", Scene("")[0], "-c",
                                      "import ctypes; ctypes.string_at(8)"});
  EXPECT_EQ(handled.status, 128 + SIGSEGV);
  EXPECT_THAT(handled.err, testing::HasSubstr("Fatal Python error: Segmentation fault"));
}

TEST_P(EachPython, AllocationsHaveFrames) {
  // A free-threaded build's own allocator cannot be switched off.
  const bool uses_malloc = !GetParam().ends_with('t');
  ASSERT_EQ(
      Trace(Words{"env", uses_malloc ? "PYTHONMALLOC=malloc" : "A=1"} + Scene("allocates")).status,
      0);
  EXPECT_GE(RuntimeFrames({"--weight", "outstanding"}).Count(R"(;allocates_\[py\]$)"), 4'242'424);
  if (!uses_malloc) return;
  const Stacks stacks = RuntimeFrames({"--weight", "outstanding"});
  EXPECT_NEAR(stacks.Count(R"(;allocates_\[py\];[^;]*large_)"), 3'000'000, 10'000);
  ExpectMadeFunctionsKeepTheirSizes();
  const nlohmann::json lines = Json({"annotate", "--function", "/small$/", "--weight", "count"});
  // Its last two lines make a float, and a string, in each round.
  const nlohmann::json& weights = lines["functions"][0]["lines"];
  ASSERT_GE(weights.size(), 2);
  EXPECT_NEAR(weights[weights.size() - 2]["total"].get<int>(), 5000, 200) << weights;
  EXPECT_GT(weights.back()["total"], 4500);
  EXPECT_EQ(weights.back()["line"], weights[weights.size() - 2]["line"].get<int>() + 1);

  // Now the births and deaths of code objects are not seen.
  ASSERT_EQ(Trace(Scene("allocates")).status, 0);
  ExpectMadeFunctionsKeepTheirSizes();
}

}  // namespace
}  // namespace cairn::test
