#include <fstream>

#include "cli/flame_graph_svg.h"
#include "profile/writer.h"
#include "support/made_profile.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

// Reading commands, on a small recording whose answers are known.
class Reading : public Recording {
 protected:
  Reading() {
    kind_ = builder_.AddKind({"Profile", {{"period", FieldType::kDuration}}});
    const ProcessId server = builder_.AddProcess({10, "server"});
    const ThreadId main = builder_.AddThread({10, server, "server"});
    const ThreadId worker = builder_.AddThread({11, server, "worker"});
    const ThreadId other = builder_.AddThread({20, builder_.AddProcess({20, "client"}), "client"});
    Add(6, main, {"main", "parse", "parse"});
    Add(3, worker, {"run", "parse", "a;b\x1b[31m"});
    Add(1, other, {"lost"}, StackEnd::kNoUnwindInfo);
    std::ofstream file(Path("profile.cairn"));
    ProfileWriter::WriteAll(builder_, [&](Bytes bytes) { file << AsText(bytes); });
  }

  void Add(int count, ThreadId thread, const Words& names, StackEnd end = StackEnd::kRoot) {
    StackId stack = EmptyStack(end);
    for (const std::string& name : names) {
      const FunctionId function =
          builder_.AddFunction(name, builder_.AddModule({.path = "/bin/m"}));
      stack = builder_.Push(stack, builder_.AddNamedFrame({function}));
    }
    for (; count > 0; --count, time_ += kSecond) {
      builder_.AddEvent(kind_, {time_, thread, stack, 0, {{2'000'000}}});
    }
  }

  ProfileBuilder builder_;
  KindId kind_ = 0;
  Nanoseconds time_ = 0;
};

TEST_F(Reading, FoldedKeepsNamesAsText) {
  EXPECT_EQ(MustCairn({"export", "--format", "folded"}),
            "server;main;parse;parse 6\nserver;run;parse;a:b?[31m 3\nclient;[broken];lost 1\n");
}

TEST_F(Reading, TopCountsRecursionOnce) {
  const nlohmann::json top = Json({"top"});
  EXPECT_EQ(top["total"], 10);
  EXPECT_EQ(top["functions"][0],
            (nlohmann::json{{"function", "parse"}, {"module", "m"}, {"self", 6}, {"total", 9}}));
  EXPECT_EQ(Json({"top", "--weight", "cpu"})["total"], 20'000);
}

TEST_F(Reading, InfoGivesCpuTimeAndHealth) {
  const nlohmann::json info = Json({"info"});
  EXPECT_EQ(info["processes"][0]["cpu_ms"], 18);
  EXPECT_EQ(info["processes"][0]["threads"][1]["name"], "worker");
  EXPECT_EQ(info["stacks"]["causes"]["no_unwind_info"], 1);
}

TEST_F(Reading, Selections) {
  const std::vector<std::pair<Words, int>> cases = {{{"--process", "serv"}, 9},
                                                    {{"--process", "20"}, 1},
                                                    {{"--thread", "11"}, 3},
                                                    {{"--from", "2", "--to", "4"}, 2},
                                                    {{"--focus", "parse"}, 9},
                                                    {{"--focus", "/^r.n$/"}, 3},
                                                    {{"--focus", "parse", "--ignore", "main"}, 3},
                                                    {{"--event", "profile"}, 10}};
  for (const auto& [flags, total] : cases)
    EXPECT_EQ(Json(Words{"top"} + flags)["total"], total) << flags[1];
}

TEST_F(Reading, EmptySelectionListsNearMatches) {
  EXPECT_THAT(Cairn({"top", "--focus", "prase"}).err, HasSubstr("did you mean parse"));
  EXPECT_THAT(Cairn({"top", "--thread", "nobody"}).err, HasSubstr("worker (11)"));
}

TEST_F(Reading, TreeIndentsOnlyWhereItBranches) {
  EXPECT_THAT(MustCairn({"tree", "--thread", "10"}),
              testing::EndsWith(
                  "100.00%          server\n100.00%          main\n100.00% 100.00%  parse ×2\n"));
  EXPECT_THAT(MustCairn({"tree"}), HasSubstr("├ main\n"));
  EXPECT_THAT(MustCairn({"tree", "--lines", "3"}), HasSubstr("Left out:"));
  EXPECT_EQ(Json({"tree", "--inverted"})["nodes"][0]["function"], "parse");
}

TEST_F(Reading, ButterflyCountsRecursionOnce) {
  const nlohmann::json butterfly = Json({"butterfly", "--function", "parse"});
  EXPECT_EQ(butterfly["total"], 9);
  EXPECT_EQ(butterfly["recursive"], 6);
  EXPECT_EQ(butterfly["callers"][0]["function"], "main");
  EXPECT_EQ(butterfly["callers"][0]["total"], 6);
  EXPECT_EQ(butterfly["callees"][0]["total"], 3);
  EXPECT_THAT(MustCairn({"butterfly", "--function", "lost"}), HasSubstr("[broken]"));
  EXPECT_THAT(Cairn({"butterfly", "--function", "prase"}).err, HasSubstr("did you mean parse"));
}

TEST_F(Reading, ButterflyKeepsItsCallersApart) {
  EXPECT_THAT(MustCairn({"butterfly", "--function", "parse"}),
              testing::AllOf(HasSubstr("├ main\n"), HasSubstr("└ run\n")));
}

TEST_F(Reading, TableGroupsAndSorts) {
  EXPECT_EQ(MustCairn({"table", "--by", "process,tid", "--weight", "cpu", "--csv"}),
            "process,tid,count,weight,percent,min,mean,max\n"
            "server (10),10,6,12000,60.00,2000,2000.00,2000\n"
            "server (10),11,3,6000,30.00,2000,2000.00,2000\n"
            "client (20),20,1,2000,10.00,2000,2000.00,2000\n");
  EXPECT_EQ(Json({"table", "--by", "process_name", "--sort", "process_name", "--columns",
                  "sum:period"})["rows"][0],
            (nlohmann::json{{"process_name", "client"}, {"sum:period", 2'000'000}}));
  EXPECT_THAT(MustCairn({"table", "--by", "process,stack", "--columns", "count,self"}),
              HasSubstr("9     0  server (10)\n    6     0  ├ main\n    6     0  │ parse\n"));
  EXPECT_THAT(Cairn({"table", "--by", "heap"}).err, HasSubstr("they have: process"));
}

TEST_F(Reading, DumpGivesEventsInOrder) {
  EXPECT_THAT(MustCairn({"dump", "--from", "9"}),
              testing::MatchesRegex("client 20/20 .000. 9.000000: Profile: period=2.000000ms\n"
                                    "\t +0 lost ./bin/m.\n\t +0 .broken. .no_unwind_info.\n\n"));
  const nlohmann::json events = Json({"dump", "--limit", "7"})["events"];
  ASSERT_EQ(events.size(), 7);
  EXPECT_EQ(events[6]["time_s"], 6);
  EXPECT_EQ(events[6]["stack"][2]["function"], "run");
}

TEST_F(Reading, DiffFindsWhatGrewAndShrank) {
  MadeProfile("renamed").Add(26, "main;parse;parse").Add(1, "[broken];lost").Save(Path("new"));
  const nlohmann::json diff = Json({"diff", "profile.cairn", "new"});
  EXPECT_EQ(diff["total"]["change"], 17);
  EXPECT_EQ(diff["functions"][0]["self"]["old"], 6);
  EXPECT_EQ(diff["functions"][0]["self"]["new"], 26);
  EXPECT_EQ(diff["functions"][0]["self"]["change"], 20);
  EXPECT_EQ(diff["stacks"][1]["change"], -3);
  EXPECT_EQ(Json({"diff", "profile.cairn", "new", "--normalize"})["total"]["change"], 0);
  EXPECT_THAT(Cairn({"diff", "profile.cairn", "new"}).err, HasSubstr("different rates"));
  EXPECT_EQ(Cairn({"diff", "new"}).status, 2);
}

TEST_F(Reading, TransformsReachEveryCommand) {
  EXPECT_EQ(
      MustCairn({"export", "--format", "folded", "--start-at", "main", "--collapse-recursion"}),
      "server;main;parse 6\n");
  EXPECT_EQ(Json({"table", "--by", "function", "--merge", "parse"})["rows"][0]["function"], "main");
  EXPECT_THAT(Cairn({"top", "--merge", "prase"}).err, HasSubstr("did you mean parse"));
  EXPECT_THAT(Cairn({"top", "--start-at", "prase"}).err, HasSubstr("did you mean parse"));
}

TEST_F(Reading, NamesStayText) {
  MadeProfile made("\x1b[2J");
  made.Add(5, "=cmd|\"x\";<svg onload='x'>&\xff\xef\xbf\xbf\x1b[31mé", StackEnd::kNoUnwindInfo);
  made.Save(Path("profile.cairn"));
  for (const Words& command : std::vector<Words>{{"table", "--by", "module,stack"},
                                                 {"table", "--by", "module,stack", "--csv"},
                                                 {"butterfly", "--function", "/svg/"},
                                                 {"annotate", "--function", "/svg/"},
                                                 {"dump"},
                                                 {"doctor"}}) {
    const Outcome outcome = Cairn(command);
    EXPECT_THAT(outcome.out, HasSubstr("?[")) << command[0];
    EXPECT_THAT(outcome.out + outcome.err, testing::Not(HasSubstr("\x1b"))) << command[0];
  }
  EXPECT_THAT(MustCairn({"table", "--by", "function", "--csv", "--merge", "/svg/"}),
              HasSubstr("\n\"'=cmd|\"\"x\"\"\","));
}

TEST(FlameGraph, KeepsNamesAsTextAndWidthsInProportion) {
  const Profile profile =
      MadeProfile().Add(3, "main;<b>&\xff\xef\xbf\xbf\x1bé").Add(1, "main").Finish();
  const View view(profile, {});
  CallPaths paths(profile);
  GroupTree tree(view, paths, Grouping::OfCalls(false));
  const std::string svg = FlameGraphSvg(tree, "</text>");
  EXPECT_THAT(svg, HasSubstr(">&lt;/text&gt;</text>"));
  EXPECT_THAT(svg,
              HasSubstr("<title>&lt;b&gt;&amp;\ufffd\ufffd?é (3 samples, 75.00%) in app</title>"));
  EXPECT_THAT(svg, testing::AllOf(HasSubstr(R"(width="1180.00")"), HasSubstr(R"(width="885.00")")));
}

TEST_F(Reading, BadInputNamesTheCause) {
  EXPECT_THAT(Cairn({"top", "absent"}).err, HasSubstr("no such file"));
  EXPECT_THAT(Cairn({"top", Write("empty", "")}).err, HasSubstr("empty"));
  EXPECT_EQ(Cairn({"top", CairnPath()}).status, 1);
  EXPECT_EQ(Cairn({"top", "--focus", "/(/"}).status, 2);
  EXPECT_EQ(Cairn({"top", "--from", "1,5"}).status, 2);
  EXPECT_EQ(Cairn({"export", "-o", "profile.cairn"}).status, 1);
  EXPECT_THAT(Cairn({"tre"}).err, HasSubstr("did you mean tree"));
}

}  // namespace
}  // namespace cairn::test
