#include <fmt/core.h>

#include <cmath>
#include <random>

#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class Comparing : public Recording {
 protected:
  void WriteRun(const std::string& name, int parse, int render) const {
    Write(name,
          fmt::format("app;main;parse {}\napp;main;render {}\napp;main;log 10\n", parse, render));
  }
};

TEST_F(Comparing, WhatIsBeyondNoiseComesFirst) {
  Write("old", "app;main;big 100000\napp;main;small 100\n");
  Write("new", "app;main;big 100500\napp;main;small 300\n");
  const nlohmann::json functions = Json({"diff", "old", "new"})["functions"];
  EXPECT_EQ(functions[0]["function"], "small");
  EXPECT_GT(functions[0]["self"]["low"], 0);
  EXPECT_EQ(functions[1]["function"], "big");
  EXPECT_EQ(functions[1]["beyond_noise"], false);
  EXPECT_LT(functions[1]["self"]["low"], 0);
  EXPECT_GT(functions[1]["self"]["high"], 500);
  EXPECT_THAT(MustCairn({"diff", "old", "new"}),
              testing::ContainsRegex("beyond noise\n[^\n]*\\+200 ±[^\n]*small\n"));
}

TEST_F(Comparing, TheGateHasThreeOutcomes) {
  WriteRun("old", 5000, 5000);
  WriteRun("new", 6000, 5000);
  const Outcome regression = Cairn({"diff", "old", "new", "--fail-above", "5"});
  EXPECT_EQ(regression.status, 1);
  EXPECT_THAT(regression.err, HasSubstr("parse has grown by +1,000"));
  EXPECT_EQ(Cairn({"diff", "old", "new", "--fail-above", "11%"}).status, 0);
  EXPECT_EQ(Cairn({"diff", "new", "old", "--fail-above", "0"}).status, 0);
  EXPECT_EQ(Cairn({"diff", "old", "new"}).status, 0);
  EXPECT_EQ(Cairn({"diff", "old", "absent", "--fail-above", "5"}).status, 3);
  EXPECT_EQ(Cairn({"diff", "old", "new", "--focus", "absent", "--fail-above", "5"}).status, 3);
  EXPECT_EQ(Cairn({"diff", "old", "new", "--fail-above", "much"}).status, 2);
  EXPECT_EQ(Cairn({"diff", "old", "new", "--fail-above", ""}).status, 2);
}

TEST_F(Comparing, VariationBetweenRunsCounts) {
  Must({"mkdir", "old", "new", "slow"});
  int run = 0;
  for (const int parse : {5000, 6100, 4700, 5900}) {
    WriteRun(fmt::format("old/{}", ++run), parse, 5000);
    if (run > 1) WriteRun(fmt::format("new/{}", run), parse + 100, 5000);
    WriteRun(fmt::format("slow/{}", run), parse + 5000, 5000);
  }
  EXPECT_EQ(Cairn({"diff", "old/1", "new/2", "--fail-above", "1"}).status, 1);
  EXPECT_EQ(Cairn({"diff", "old", "new", "--fail-above", "1"}).status, 0);
  EXPECT_EQ(Cairn({"diff", "old", "slow", "--fail-above", "1"}).status, 1);
  const nlohmann::json report = Json({"diff", "old", "new"});
  EXPECT_EQ(report["runs"].dump(), R"({"new":3,"old":4})");
  EXPECT_EQ(report["total"]["old"], (5000 + 6100 + 4700 + 5900 + 4 * 5010) * 3 / 4);
  EXPECT_EQ(Json({"diff", "--old", "old/1", "--old", "old/2", "--old", "old/3", "--old", "old/4",
                  "--new", "new/2", "--new", "new/3", "--new", "new/4"}),
            report);
}

TEST_F(Comparing, TheSameProgramSeldomFailsTheGate) {
  constexpr int kComparisons = 100;
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  int alarms = 0;
  for (int comparison = 0; comparison < kComparisons; ++comparison) {
    for (const char* name : {"old", "new"}) {
      std::string text;
      for (int i = 1; i <= 30; ++i)
        text += fmt::format("app;main;part{};leaf{} {}\n", i % 4, i,
                            std::poisson_distribution(73.0 / i)(random));
      Write(name, text);
    }
    alarms += Cairn({"diff", "old", "new", "--fail-above", "0"}).status;
  }
  EXPECT_LE(alarms, kComparisons / 20);
}

TEST_F(Comparing, AFlameGraphShowsWhatGrewAndWhatHasGone) {
  Write("old", "app;main;parse 1000\napp;main;gone 1000\napp;main;<same> 1000\n");
  Write("new", "app;main;parse 2000\napp;main;<same> 1000\n");
  MustCairn({"diff", "old", "new", "-o", "change.svg"});
  const std::string svg = Read("change.svg");
  EXPECT_THAT(svg, testing::ContainsRegex(
                       "parse \\(from 1,000 to 2,000 samples, beyond noise\\)[^\n]*fill=\"#ff"));
  EXPECT_THAT(svg, testing::ContainsRegex("gone \\(from 1,000 to 0 samples[^\n]*fill=\"#....ff"));
  EXPECT_THAT(svg, testing::ContainsRegex("&lt;same&gt; [^\n]*within noise[^\n]*fill=\"#e8e8e8"));
}

TEST_F(Comparing, NamelessFunctionsOfTwoBuildsAreNotMatched) {
  NEEDS_PERF_EVENTS();
  for (const std::string build : {"1", "2"}) {
    Write(
        "a.c",
        fmt::format(
            "volatile long sum;\n__attribute__((noipa)) void pad(void) {{ asm(\".skip {}00\"); }}\n"
            "__attribute__((noipa)) void spin(void) {{ while (sum++ < 100000000); }}\nint "
            "main(void) {{ spin(); return 0; }}\n",
            build));
    Must({"gcc", "-O2", "-s", "a.c", "-o", "a"});
    Record({"./a"}, {"-o", build});
  }
  const Outcome outcome = Cairn({"diff", "1", "2", "--json"});
  EXPECT_THAT(outcome.err, HasSubstr("cannot be matched between two builds of a;"));
  for (const nlohmann::json report = nlohmann::json::parse(outcome.out);
       const auto& function : report["functions"])
    EXPECT_EQ(function["self"]["low"].is_null(),
              function["function"].get<std::string>().starts_with("a+0x"));
  EXPECT_EQ(Cairn({"diff", "1", "1"}).err, "");
  EXPECT_THAT(MustCairn({"diff", "1", "2"}), HasSubstr("Function: cannot be matched"));
}

TEST_F(Comparing, TheGateSeesGrowthThatNoFunctionWithANameHas) {
  Write("old", "a+0x10 1000\n");
  Write("new", "a+0x20 3000\n");
  const Outcome outcome = Cairn({"diff", "old", "new", "--fail-above", "5"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("the whole has grown"));
}

// A few heavy events make a sum less sure than many light ones do.
TEST_F(Comparing, AnIntervalIsAsWideAsTheHeaviestEventsMakeIt) {
  NEEDS_PERF_EVENTS();
  Write("a.c", R"(#include <stdlib.h>
void* volatile kept;
int main(int count, char** words) {
  for (int i = 0; i < 100000; i++) free(kept = malloc(i < atoi(words[1]) ? 4000000 : 1000));
})");
  Must({"gcc", "-O1", "a.c", "-o", "a"});
  const auto margin = [&](const Words& flags, const std::string& heavy) {
    MustCairn(Words{"record", "-o", "a.cairn"} + flags + Words{"--", "./a", heavy});
    return Json({"diff", "a.cairn", "a.cairn", "--weight", "bytes"})["total"]["high"].get<double>();
  };
  const double exact = margin({"--heap"}, "0");
  EXPECT_NEAR(exact / (1000 * std::sqrt(2e5)), 3, 1);  // In standard deviations of a difference.
  EXPECT_GT(margin({"--heap"}, "8"), 2 * 4e6 * std::sqrt(16));
  // Far fewer than a tenth of the allocations are sampled.
  EXPECT_GT(margin({"--heap-sample", "512K"}, "0"), 3 * exact);
}

}  // namespace
}  // namespace cairn::test
