#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>
#include <unistd.h>

#include <random>

#include "support/recording.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Habits = Recording;

TEST_F(Habits, ATreeSpendsItsRowsByWeightAndAccountsForTheRest) {
  std::mt19937 random(3);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  std::string folded;
  for (int branch = 0; branch < 20; ++branch) {
    std::string stack = "app;main";
    for (int depth = 0; depth < 15; ++depth) {
      stack += fmt::format(";pass{}_{}", branch, depth);
      if (random() % 3 == 0) folded += fmt::format("{};rare 1\n", stack);
    }
    folded += fmt::format("{};hot{} {}\n", stack, branch, 300 + random() % 400);
  }
  Write("deep", folded);
  const std::string text = MustCairn({"tree", "deep"});
  for (int branch = 0; branch < 20; ++branch)
    EXPECT_THAT(text, HasSubstr(fmt::format("pass{0}_0 › … 14 calls › hot{0}", branch)));
  double sum = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    for (const char* pattern :
         {R"(^ *[\d.]+% +([\d.]+)% )", R"(\(\+([\d.]+)% in)", R"(^ *([\d.]+)% .*… \d+ more$)"}) {
      if (double share = 0; RE2::PartialMatch(std::string(line), pattern, &share)) sum += share;
    }
  }
  EXPECT_NEAR(sum, 100, 0.25);

  Write("simple", "app;main;work 10000\napp;main;a;b;c;d 5\n");
  EXPECT_THAT(MustCairn({"tree", "simple"}),
              ContainsRegex("  main  \\(\\+0.05% in 1 more\\)\n[^\n]*  work\nLeft out: 4 "));
  EXPECT_THAT(MustCairn({"tree", "simple", "--lines", "60"}), HasSubstr(" d\n"));
}

TEST_F(Habits, RejoiningMakesOneTreeOrSaysWhyNot) {
  Write("broken", "app;main;parse;leaf 10\napp;[broken];parse;leaf 30\n");
  const Outcome joined = Cairn({"tree", "broken", "--rejoin"});
  EXPECT_THAT(
      joined.out,
      testing::EndsWith("100.00%          main\n100.00%          parse\n100.00% 100.00%  leaf\n"));
  EXPECT_THAT(joined.err, HasSubstr("30 of 30 broken stacks"));
  Write("ambiguous",
        "app;main;a;parse 10\napp;main;b;parse 10\napp;[broken];parse 3\napp;[broken];other 2\n");
  EXPECT_THAT(
      Cairn({"tree", "ambiguous", "--rejoin"}).err,
      ContainsRegex("none of 5 broken stacks; 3 could have several; 2 end in .*cairn doctor"));
}

TEST_F(Habits, CollapsingRecursionAgreesWithAPlainModel) {
  std::mt19937 random(5);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  std::string folded;
  std::map<std::string, uint64_t> expected;
  for (int line = 0; line < 2000; ++line) {
    Words kept;
    folded += "app";
    for (size_t depth = 1 + random() % 12; depth > 0; --depth) {
      const std::string name = fmt::format("f{}", random() % 5);
      folded += ";" + name;
      kept.erase(std::ranges::find(kept, name), kept.end());
      kept.push_back(name);
    }
    folded += " 1\n";
    ++expected[fmt::format("app;{}", fmt::join(kept, ";"))];
  }
  Write("recursive", folded);
  EXPECT_EQ(Folded({"recursive", "--collapse-recursion"}).weights(), expected);
}

TEST_F(Habits, AWaitFillsItsTimeAndAllTimesAreInMilliseconds) {
  NEEDS_BPF();
  Record({"sleep", "0.5"}, {"--stackwalk", "CSwitch"});
  const std::string text = MustCairn({"timeline", "--weight", "wait"});
  std::string from;
  std::string to;
  ASSERT_TRUE(RE2::PartialMatch(text, R"((?s).*--from (\S+) --to (\S+))", &from, &to)) << text;
  EXPECT_GE(Folded({"--weight", "wait", "--from", from, "--to", to}).Count(), 490'000);
  EXPECT_THAT(text, Not(ContainsRegex("sleep \\(.*sleep \\(")));
  for (const nlohmann::json rows =
           Json({"table", "--by", "time:100ms", "--weight", "wait"})["rows"];
       const auto& row : rows)
    EXPECT_LE(row["weight"], 100'000);
  for (const Words& command :
       std::vector<Words>{{"top"},
                          {"tree"},
                          {"timeline"},
                          {"dump"},
                          {"butterfly", "--function", "_start"},
                          {"diff", "profile.cairn", "profile.cairn"},
                          {"table", "--by", "state", "--columns", "weight,sum:wait"}}) {
    const std::string shown = Cairn(command + Words{"--weight", "wait"}).out;
    EXPECT_THAT(shown, ContainsRegex("[0-9]\\.[0-9]+ ?ms")) << command[0];
    EXPECT_THAT(shown, Not(ContainsRegex("[0-9] (us|ns)|[0-9]{3},[0-9]{3}"))) << command[0];
  }
}

TEST_F(Habits, AProcessHasNoSelfOfItsOwnInATable) {
  Write("one", "app;main;work 7\n");
  EXPECT_THAT(MustCairn({"table", "one", "--by", "process_name,stack", "--columns", "weight,self"}),
              ContainsRegex("\n +7 +0 +app\n"));
  const Outcome alone = Cairn({"table", "one", "--by", "process_name", "--columns", "weight,self"});
  EXPECT_THAT(alone.out, ContainsRegex("\n +7 +0 +app\n"));
  EXPECT_THAT(alone.err, HasSubstr("add stack or function to --by"));
}

TEST_F(Habits, AFunctionHasItsSelfAboveItsThreads) {
  Write("one", "app;main;work 7\n");
  EXPECT_THAT(MustCairn({"table", "one", "--by", "function,thread", "--columns", "self"}),
              ContainsRegex("\n +7 +work\n"));
}

TEST_F(Habits, BothTimesOfAWaitAreCutToTheRangeAndItsBins) {
  NEEDS_BPF();
  Record({"sh", "-c", "sleep 0.25; sleep 0.25"}, {"--stackwalk", "CSwitch"});
  const Words range = {"--from", "0.1", "--to", "0.4"};
  const nlohmann::json waits = Json(Words{"waits"} + range);
  for (const char* key : {"process_name", "time:70ms"}) {
    for (const char* weight : {"wait", "ready"}) {
      std::array<double, 2> sums{};
      for (const nlohmann::json table = Json(
               Words{"table", "--by", key, "--weight", weight, "--columns", "sum:wait,sum:ready"} +
               range);
           const auto& row : table["rows"])
        sums = {sums[0] + row["sum:wait"].get<double>(), sums[1] + row["sum:ready"].get<double>()};
      EXPECT_NEAR(sums[0] / 1e6, waits["wait_ms"].get<double>(), 1e-3) << key << weight;
      EXPECT_NEAR(sums[1] / 1e6, waits["ready_ms"].get<double>(), 1e-3) << key << weight;
    }
  }
}

TEST_F(Habits, ATreeHasNoRowUnderItsLeastShare) {
  Write("one", "app;main;work 398\napp;main;rare 1\n");
  EXPECT_THAT(MustCairn({"tree", "one", "--inverted"}), Not(HasSubstr("rare")));
}

TEST_F(Habits, AFilesEndingThatIsNotMetGetsAWarning) {
  Write("one", "app;main;work 7\n");
  EXPECT_THAT(Cairn({"top", "one", "-o", "a.json"}).err, HasSubstr("add --json"));
  EXPECT_THAT(Cairn({"tree", "one", "-o", "a.svg"}).err, HasSubstr("`cairn export`"));
  EXPECT_THAT(Cairn({"export", "one", "-o", "a.png"}).err, HasSubstr("'folded'"));
  for (const Words& words : {Words{"top", "one", "--json", "-o", "a.json"},
                             {"export", "one", "-o", "a.html"},
                             {"diff", "one", "one", "-o", "a.svg"}})
    EXPECT_EQ(Cairn(words).err, "");
}

TEST_F(Habits, ATimelineTellsNamesakesApartByTheirArguments) {
  NEEDS_PERF_EVENTS();
  Write("count.sh", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done");
  Write("both.sh", "sh count.sh first.c & sh count.sh second.c; wait");
  Record({"sh", "both.sh"});
  EXPECT_THAT(MustCairn({"timeline"}),
              testing::AllOf(HasSubstr("first.c\n"), HasSubstr("second.c\n")));
}

TEST_F(Habits, TheButterflyTakesAnInterpretersFunction) {
  Write("one", "app;run_[py];step_[py] 7\n");
  EXPECT_EQ(Json({"butterfly", "one", "--function", "step"})["callers"][0]["function"], "run");
}

TEST_F(Habits, PerfsWordsAndAFilesEndingWork) {
  NEEDS_PERF_EVENTS();
  const std::string program = Compile({"leaky_cache.c"}, {"-g"});
  MustCairn(
      {"record", "-g", "--call-graph", "dwarf", "-e", "cpu-clock", "-o", "perf.cairn", program});
  EXPECT_EQ(MustCairn({"report", "-i", "perf.cairn"}), MustCairn({"top", "perf.cairn"}));
  EXPECT_EQ(MustCairn({"report", "--stdio", "-g", "-i", "perf.cairn"}),
            MustCairn({"tree", "perf.cairn"}));
  for (const auto& [name, format] : std::map<std::string, std::string>{
           {"a.svg", "svg"}, {"a.json", "firefox"}, {"a.pb.gz", "pprof"}, {"a.txt", "folded"}}) {
    MustCairn({"export", "perf.cairn", "-o", name});
    EXPECT_EQ(Read(name), MustCairn({"export", "perf.cairn", "--format", format})) << name;
  }
}

TEST_F(Habits, AProcessIsFoundByItsName) {
  NEEDS_PERF_EVENTS();
  const std::string name = fmt::format("a-long-name-of-{}", getpid());
  Must({"cp", "/bin/sleep", name});
  const Child running({"./" + name, "600"}, folder_);
  ASSERT_TRUE(EventuallySleeps(running.pid()));
  EXPECT_EQ(Cairn({"record", "-d", "0.05", "-p", name}).status, 0);
  EXPECT_THAT(Cairn({"record", "-p", name + "x"}).err, HasSubstr("no process is named"));
}

TEST_F(Habits, AProbeJoinsOtherEventsWhateverItsPathHolds) {
  NEEDS_BPF();
  Compile({"leaky_cache.c"}, {}, "a++,b");
  Record({"./a++,b"}, {"--stackwalk", "Profile+uprobe:./a++,b:load,uprobe:./a++,b:spike+CSwitch"});
  EXPECT_EQ(Folded({"--event", "load"}).Count(), 1);
  EXPECT_EQ(Folded({"--event", "spike"}).Count(), 1);
  EXPECT_THAT(Cairn({"top", "--event", "uprobe"}).err, HasSubstr("is a part of 2 events' names"));
}

TEST_F(Habits, AnnotateWarnsOfASourceThatIsNewerThanItsBinary) {
  NEEDS_PERF_EVENTS();
  Write("a.c", "volatile long sum;\nint main(void) { while (sum++ < 100000000); }\n");
  Must({"gcc", "-O2", "-g", "a.c", "-o", "a"});
  Record({"./a"});
  EXPECT_EQ(Cairn({"annotate", "--function", "main"}).err, "");
  Must({"touch", "-d", "1 hour ago", "a"});
  EXPECT_THAT(Cairn({"annotate", "--function", "main"}).err,
              HasSubstr("a.c is newer than the binary"));
}

}  // namespace
}  // namespace cairn::test
