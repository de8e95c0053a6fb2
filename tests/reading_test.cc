#include <fstream>

#include "profile/writer.h"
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
    ProfileWriter([&](Bytes bytes) { file << AsText(bytes); }).Finish(builder_);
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
