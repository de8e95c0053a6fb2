#include <absl/strings/str_replace.h>

#include "support/foreign_file.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using TextFormats = ForeignFile;

const std::string kFoldedText =
    "my app;[broken];f<int, char>;g_[i];read_[k] 7\n"
    "my app;main;work_[l];JS:run here_[j] 3\n"
    "other 1\n";

const std::string kScriptText =
    "Web Content 2 10/11 [001] 5.000100:    1000000 cpu-clock:pppH: \n"
    "\tffffffff81000010 do_read+0x10 ([kernel.kallsyms])\n"
    "\t            1234 ns::inner+0x4 (inlined)\n"
    "\t            1234 ns::outer(int, char) const+0x14 (/opt/my app (old)/app)\n"
    "\t            2000 [unknown] (/opt/lib.so)\n"
    "\n"
    "             cc1 10/10 [000] 5.500100:    2000000 cpu-clock:pppH:  4005b1 main+0x1 "
    "(/opt/app)\n"
    "cc1 10/10 [000] 5.600100: sched:sched_switch: prev_comm=cc1 prev_pid=10\n"
    "\t            4005b1 main (/opt/app)\n";

const std::string kProcessedText = R"js({"meta": {"interval": 2, "preprocessedProfileVersion": 55},
"libs": [{"path": "C:\\bin\\app.exe", "debugName": "app.pdb",
          "breakpadId": "0123456789ABCDEF0123456789ABCDEF2"}],
"threads": [{"name": "my thread", "processName": "app", "pid": "7", "tid": 8,
"stringArray": ["main", "parse(int)", "Paint", "small"],
"resourceTable": {"lib": [0]},
"funcTable": {"name": [0, 1, 2, 3], "resource": [0, 0, -1, 0]},
"frameTable": {"func": [0, 1, 2, 3], "address": [16, 32, -1, 32], "inlineDepth": [0, 0, 0, 1]},
"stackTable": {"prefix": [null, 0, 1, 2], "frame": [0, 2, 1, 3]},
"samples": {"stack": [3, null, 0], "timeDeltas": [1, 2, 2], "weight": [2, 1, 1],
            "threadCPUDelta": [1000, 500, 250]},
"markers": {"name": [2], "startTime": [1], "endTime": [3], "phase": [1], "data": [null]}}]}
)js";

TEST_F(TextFormats, FoldedComesBackAsItWas) {
  EXPECT_EQ(FoldedFrom(kFoldedText), SortedLines(kFoldedText));
}

TEST_F(TextFormats, ExportsKeepEachKindOfFrame) {
  for (const char* format : {"firefox", "pprof", "cairn"}) {
    MustCairn({"export", Write("script", kScriptText), "--format", format, "-o", "out"});
    EXPECT_EQ(FoldedLines("out"), FoldedLines("script")) << format;
  }
  MustCairn({"export", Write("stacks", kFoldedText), "--format", "firefox", "-o", "out"});
  EXPECT_EQ(FoldedLines("out"), SortedLines(kFoldedText));
}

TEST_F(TextFormats, InfoCountsTheStacksThatDoctorCallsBroken) {
  Write("stacks", "app;_start;main;run;work 9\napp;0x1;work 1\n");
  EXPECT_EQ(Json({"doctor", "stacks"})["broken"], 1);
  EXPECT_THAT(MustCairn({"info", "stacks"}), HasSubstr("1 broken"));
}

TEST_F(TextFormats, FoldedWithoutProcessesKeepsItsRoots) {
  const std::string text = "run 1\nrun;parse 2\n";
  EXPECT_EQ(FoldedFrom(text), SortedLines(text));
  EXPECT_EQ(FoldedFrom(text, {"--focus", "run"}), SortedLines(text));
}

TEST_F(TextFormats, FoldedSaysWhatIsWrong) {
  EXPECT_THAT(Complaint("a;b 1\na;c x\na;d 2\n", 1), HasSubstr("folded stacks: line 2 (offset 6)"));
  EXPECT_THAT(Complaint("a;b 1\na;c", 0), HasSubstr("cut short"));
  EXPECT_THAT(Complaint("a;b 1.5\n", 0), HasSubstr("rounded 1 weight"));
  EXPECT_THAT(Complaint("a;b 9223372036854775807\na;b 1\n", 1), HasSubstr("limit"));
  EXPECT_THAT(Complaint("Dear reader,\n", 1), HasSubstr("it is not a Cairn recording"));
}

TEST_F(TextFormats, PerfScriptHasTasksTimesAndEvents) {
  EXPECT_THAT(FoldedFrom(kScriptText),
              ElementsAre("cc1;lib.so+0x2000;ns::outer;ns::inner_[i];do_read_[k] 1", "cc1;main 1"));
  EXPECT_THAT(FoldedFrom(kScriptText, {"--from", "0.5", "--weight", "cpu"}),
              ElementsAre("cc1;main 2000"));
  EXPECT_EQ(FoldedFrom(kScriptText, {"--thread", "Web Content 2", "--event", "cpu-clock"}).size(),
            1);
  EXPECT_EQ(EventCounts("input"),
            (std::map<std::string, int>{{"Profile", 2}, {"sched:sched_switch", 1}}));
  EXPECT_THAT(Complaint(kScriptText + "what is this\n", 1), HasSubstr("perf script: line 10"));
  EXPECT_THAT(Complaint(kScriptText + "\t  400100 _start (/opt/a", 0), HasSubstr("cut short"));
}

// perf prints these only on hardware that records branches, or for groups of counters.
TEST_F(TextFormats, PerfScriptBranchesAndMetricsAreNoFrames) {
  const std::string text =
      "app    10     5.000100:       1000 cycles: \n"
      "\t            1234 leaf+0x4 (/opt/app)\n"
      " 0x401234/0x401000/P/-/-/3  0x401100/0x401200/M/-/-/0 \n"
      "\tleaf+4:\n"
      "\t0000000000401234\tinsn: 75 f0                     \t# PRED 3 cycles\n"
      "app    10     5.000100: \tmetric:    0.50  insn per cycle\n"
      "app    10     5.000200:       1000 cycles:            401234 leaf+0x4 (/opt/app)"
      " main+0x1/leaf+0x0/P/-/-/0 \t IPC: 0.50 (1/2) \n";
  EXPECT_THAT(FoldedFrom(text), ElementsAre("app;leaf 2"));
  EXPECT_EQ(EventCounts("input").size(), 1);
}

TEST_F(TextFormats, OldGeckoHasProcessesInStrings) {
  const auto profile = [](const std::string& location, const std::string& more) {
    return nlohmann::json::parse(R"js({"meta": {"version": 3, "product": "Firefox"},
"libs": "[{\"name\": \"/gone/libxul.so\", \"start\": 4096, \"end\": 8192}]",
"threads": [{"name": "GeckoMain", "stringTable": [")js" +
                                 location + R"js("],
"frameTable": {"schema": {"location": 0}, "data": [[0]]},
"stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[null, 0]]},
"samples": {"schema": {"stack": 0, "time": 1}, "data": [[0, 1]]}})js" +
                                 more + "]}")
        .dump();
  };
  const auto quoted = [](const std::string& text) { return "," + nlohmann::json(text).dump(); };
  EXPECT_THAT(FoldedFrom(profile("a", quoted(profile("b", quoted(profile("0x1010", "")))))),
              ElementsAre("Firefox child 1;b_[l] 1", "Firefox child 2;libxul.so+0x10 1",
                          "Firefox;a_[l] 1"));
  EXPECT_THAT(Complaint(profile("a", quoted("{]")), 1), HasSubstr("bad JSON"));
}

TEST_F(TextFormats, ProcessedFirefoxHasLabelsWeightsCpuAndMarkers) {
  EXPECT_THAT(FoldedFrom(kProcessedText),
              ElementsAre("app;main 1", "app;main;Paint_[l];parse;small_[i] 2"));
  EXPECT_THAT(FoldedFrom(kProcessedText, {"--weight", "cpu", "--from", "0.001"}),
              ElementsAre("app;main 750"));
  EXPECT_EQ(EventCounts("input")["Marker"], 1);
  EXPECT_THAT(OpenProfile(Path("input"), {}).modules,
              testing::Contains(testing::Field(
                  &Module::identity, ModuleIdentity{ModuleKind::kFile, "C:/bin/app.exe",
                                                    "0123456789abcdef0123456789abcdef2"})));
  EXPECT_THAT(Complaint(kProcessedText.substr(0, kProcessedText.find("\"markers")), 0),
              HasSubstr("cut short"));
  EXPECT_THAT(
      Complaint(absl::StrReplaceAll(kProcessedText, {{"[null, 0, 1, 2]", "[null, 3, 1, 2]"}}), 1),
      HasSubstr("does not precede"));
  EXPECT_THAT(Complaint("{\"meta\":" + std::string(5000, '[') + std::string(5000, ']') + "}", 1),
              HasSubstr("limit"));
}

TEST_F(TextFormats, GeckoFirefoxHasNestedProcesses) {
  const std::string text =
      R"js({"meta": {"version": 24, "startTime": 0, "interval": 1}, "threads": [],
"processes": [{"meta": {"startTime": 5}, "threads": [{"name": "GeckoMain", "processName": "tab", "pid": 3, "tid": 3,
"stringTable": ["(root)", "run (in libxul.so) + 12", "draw (app.js:4:2)"],
"frameTable": {"schema": {"location": 0}, "data": [[0], [1], [2]]},
"stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[null, 0], [0, 1], [1, 2]]},
"samples": {"schema": {"stack": 0, "time": 1}, "data": [[2, 1], [2, 2]]}}]}]})js";
  EXPECT_THAT(FoldedFrom(text), ElementsAre("tab;(root)_[l];run;draw_[j] 2"));
}

TEST_F(TextFormats, ReadsTextAsPeopleSaveIt) {
  for (const std::string& clean : {kFoldedText, kScriptText, kProcessedText}) {
    const Words expected = FoldedFrom(clean);
    std::string wide = "\xff\xfe";
    for (const char c : clean) wide += {c, '\0'};
    Words variants = {absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
                      "\xef\xbb\xbf" + clean,
                      wide,
                      "\n" + absl::StrReplaceAll(clean, {{"\n", " \n\n"}}),
                      clean.substr(0, clean.size() - 1),
                      absl::StrReplaceAll(clean, {{"\t", "    "}})};
    if (clean != kProcessedText) variants.push_back("# made today\n" + clean + "# the end\n");
    for (const std::string& variant : variants) EXPECT_EQ(FoldedFrom(variant), expected) << variant;
    ExpectSurvivesDamage(clean);
  }
}

TEST_F(TextFormats, UnpacksFilesAndPipes) {
  NEEDS_TOOL("zip");
  NEEDS_TOOL("zstd");
  Write("stacks", kFoldedText);
  Write("notes", "Nothing to see here.\n");
  Must({"sh", "-c", "gzip -k stacks && zstd -q stacks && zip -q stacks.zip notes stacks"});
  for (const char* file : {"stacks.gz", "stacks.zst", "stacks.zip"}) {
    EXPECT_EQ(FoldedLines(file), SortedLines(kFoldedText));
  }
  EXPECT_EQ(SortedLines(Must({"sh", "-c", "cat stacks.gz | \"$0\" export -", CairnPath()})),
            SortedLines(kFoldedText));
  Must({"sh", "-c", "head -c 300M /dev/zero | zstd -q -1 > bomb"});
  EXPECT_THAT(Complaint(Read("bomb"), 1), AllOf(HasSubstr("expand"), HasSubstr("limit")));
}

TEST_F(TextFormats, FoldedWeightsAreNeverMisread) {
  EXPECT_THAT(Complaint("main;a 10 20\nmain;b 3 4\n", 1), HasSubstr("two weights"));
  EXPECT_THAT(Complaint("p;a 99999999999999999999\n", 1), HasSubstr("line 1"));
  for (const std::string text : {" 18\nmain;a 2\n", "main;a 2\n 18\n"})
    EXPECT_EQ(Json({"top", Write("stackless", text)})["total"], 20);
  EXPECT_THAT(Complaint("   2000\n   2000\n", 1), HasSubstr("not a Cairn recording"));
  EXPECT_THAT(Complaint("@[\n\tffffffff81000000 schedule+5\n]: 999\n", 1), HasSubstr("line 3"));
  EXPECT_THAT(Complaint("p;a 1,000\n", 1), HasSubstr("line 1"));
  EXPECT_EQ(FoldedFrom("p;Thread 1 20\np;b 4\n"), SortedLines("p;Thread 1 20\np;b 4\n"));
}

TEST_F(TextFormats, TracedTimeIsKeptBesideCpuTime) {
  Write("traced",
        absl::StrReplaceAll(kProcessedText,
                            {{R"("weight":)", R"("weightType": "tracing-ms", "weight":)"}}));
  EXPECT_EQ(Json({"top", "traced", "--weight", "period"})["total"], 3 * 1'000'000);
  EXPECT_EQ(Json({"top", "traced", "--weight", "cpu"})["total"], 1750);
}

TEST_F(TextFormats, SelectionsThatCannotApplyAreExplained) {
  Write("stacks", kFoldedText);
  EXPECT_THAT(Cairn({"top", "stacks", "--from", "1"}).err, HasSubstr("has no times"));
  EXPECT_THAT(Cairn({"top", "stacks", "--process", "app", "--process", "zz"}).err,
              HasSubstr("no process matches 'zz'"));
  EXPECT_EQ(Json({"top", "stacks", "--focus", "g_[i]"})["total"], 7);
}

}  // namespace
}  // namespace cairn::test
