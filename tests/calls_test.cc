#include <fmt/core.h>

#include "support/probing.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class ProbedFunctions : public Probing {
 protected:
  void SetUp() override {
    NEEDS_BPF();
    SKIP_UNLESS(Run({"sh", "-c", "echo '#include <sys/sdt.h>' | cpp"}).status == 0, "sys/sdt.h");
    Compile({"leaving.cpp"}, {}, "leaving");
  }
};

TEST_F(ProbedFunctions, EndInEveryWayWithoutHarm) {
  EXPECT_EQ(Probe("call:./leaving:may_throw(id:int):int,call:./leaving:jumps_away+call:./"
                  "leaving:recurse(depth),"
                  "call:./leaving:yields(id),call:./leaving:never_returns",
                  {"./leaving"}),
            Must({"./leaving"}));
  const auto throwing = FieldsOf("may_throw");
  EXPECT_EQ(Each(throwing, "id").dump(), "[0,1,2,3]");
  EXPECT_EQ(Each(throwing, "result").dump(), "[0,null,2,null]");
  EXPECT_EQ(Each(throwing, "open").dump(), "[0,1,0,1]");
  for (const auto& call : throwing) EXPECT_GE(call["duration"], 5'000'000);

  // What has been unwound must not seem to last for the rest of the run, which is over a second.
  const nlohmann::json tail = Json({"dump", "--event", "recurse"})["events"][0];
  for (const char* kind : {"may_throw", "jumps_away"}) {
    const nlohmann::json last = Json({"dump", "--event", kind})["events"].back();
    EXPECT_GE(last["fields"]["duration"], 5'000'000);
    EXPECT_LT(last["time_s"].get<double>() + last["fields"]["duration"].get<double>() / 1e9,
              tail["time_s"].get<double>() - 1);
  }

  const auto nested = FieldsOf("recurse");
  EXPECT_EQ(Each(nested, "depth").dump(), "[3,2,1,0]");
  EXPECT_EQ(Each(nested, "result").dump(), "[3,2,1,0]");
  for (size_t i = 1; i < nested.size(); ++i)
    EXPECT_GE(nested[i - 1]["duration"], nested[i]["duration"].get<int64_t>() + 2'000'000);

  const auto fibers = FieldsOf("yields");
  EXPECT_EQ(Each(fibers, "result").dump(), "[10,11]");
  for (const auto& call : fibers) EXPECT_GE(call["duration"], 5'000'000);
  EXPECT_EQ(Each(FieldsOf("never_returns"), "open").dump(), "[1]");
  EXPECT_TRUE(AllMatch(Folded({"--event", "may_throw"}), ";_start;.*;main;may_throw$", 4));
}

TEST_F(ProbedFunctions, ATailCallIntoALibraryEndsWhereItReturns) {
  Probe("call:./leaving:tail_calls", {"./leaving"});
  const auto calls = FieldsOf("tail_calls");
  ASSERT_EQ(calls.size(), 101);
  EXPECT_EQ(calls.front()["open"], 0);
  EXPECT_EQ(calls.back()["open"], 0);
  for (const auto& call : calls) {
    if (call["open"] == 1) continue;
    EXPECT_GE(call["duration"], 5'000'000);
    EXPECT_EQ(call["result"], 0);
  }
}

TEST_F(ProbedFunctions, TextsAreWholeOrMarked) {
  Probe("call:./leaving:named(text:str)", {"./leaving"});
  const auto calls = FieldsOf("named");
  ASSERT_EQ(calls.size(), 4);
  EXPECT_EQ(calls[0]["text"], "");
  EXPECT_EQ(calls[1]["text"], "[unread]");
  EXPECT_THAT(calls[2]["text"].get<std::string>(), testing::MatchesRegex("x{800,900}…"));
  EXPECT_EQ(calls[3]["text"], "");
}

TEST_F(ProbedFunctions, UsdtProbesHaveTheirArguments) {
  Probe("usdt:./leaving:shop:query-start,usdt:./leaving:shop:query(text:str,number)",
        {"./leaving"});
  const auto starts = FieldsOf("query-start");
  EXPECT_EQ(Each(starts, "arg2").dump(), "[0,-1,-2,-3]");
  EXPECT_EQ(Each(starts, "arg3").dump(), "[-7,-7,-7,-7]");
  EXPECT_EQ(Each(starts, "arg4").dump(), "[42,42,42,42]");
  const auto pairs = FieldsOf("usdt:./leaving:shop:query");
  EXPECT_EQ(Each(pairs, "open").dump(), "[0,1,0,0]");
  for (const auto& pair : pairs) {
    EXPECT_EQ(pair["text"], "select");
    EXPECT_GE(pair["duration"], 5'000'000);
  }
}

TEST_F(ProbedFunctions, WrongNamesAreExplained) {
  for (const auto& [event, words] : std::map<std::string, std::string>{
           {"call:./leaving", "lacks a binary, or what to probe"},
           {"call:./leaving:recurs", "recurse"},
           {"call:./leaving:recurse(depth:float)", "is no type"},
           {"call:./leaving:recurse(duration)", "is taken"},
           {"call:./leaving:recurse(a,b,c,d,e,f,g,h,i)", "integer registers"},
           {"usdt:./leaving:shop:quarry__start", "query__start"},
           {"usdt:./leaving:shop:query__done(text)", "has 0 arguments"},
           {"span:./leaving", "does not use cairn/span.h"}}) {
    const Outcome outcome = Cairn({"record", "--stackwalk", event, "--", "./leaving"});
    EXPECT_THAT(outcome.err, HasSubstr(words)) << event;
    EXPECT_EQ(outcome.out, "") << event;
  }
  EXPECT_THAT(Cairn({"record", "--capture", "copy", "--stackwalk", "call:./leaving:recurse", "--",
                     "./leaving"})
                  .err,
              HasSubstr("only the kernel capture"));
}

TEST_F(Probing, WhatTheCompilerHasChangedGivesNoWrongValues) {
  NEEDS_TOOL("clang++-19");
  Write("changed.cc",
        "volatile int sum;\n[[gnu::noinline]] static int drops(int unused, int id) { sum = id; "
        "return id + 100; }\n"
        "[[gnu::noinline]] int get(int id) { return sum = id; }\n[[gnu::noinline]] int get(const "
        "char* text) { return sum = *text; }\n"
        "struct Base { virtual ~Base() { sum = 1; } };\n"
        "int main(int count, char** words) { drops(count, count + 4); drops(sum, count); "
        "get(count); get(*words); }\n"
        "Base* volatile made = new Base; int ended = (delete made, 0);\n");
  Must({"clang++-19", "-O2", "-g", "changed.cc", "-o", "changed"});
  Probe("call:./changed:drops(_,id:int):int", {"./changed"});
  EXPECT_EQ(Each(FieldsOf("drops"), "id").dump(), "[null,null]");
  const auto complaint = [&](const std::string& event) {
    return Cairn({"record", "--stackwalk", event, "--", "./changed"}).err;
  };
  EXPECT_THAT(complaint("call:./changed:get(id:int)"),
              HasSubstr("has overloads; for their arguments, name one of: _Z3getPKc, _Z3geti"));
  const std::string symbols = Must({"nm", "changed"});
  const uint64_t main = std::stoull(symbols.substr(symbols.find(" T main") - 16, 16), nullptr, 16);
  EXPECT_THAT(complaint(fmt::format("call:./changed:{:#x}", main + 3)),
              HasSubstr("is known to start at"));
  Must({"clang++-19", "-O2", "changed.cc", "-o", "changed"});
  EXPECT_THAT(complaint("call:./changed:drops(_,id:int)"),
              HasSubstr("may have dropped an argument"));
  Must({"g++", "changed.cc", "-o", "changed"});
  Probe("call:./changed:Base::~Base", {"./changed"});
  EXPECT_EQ(FieldsOf("Base").size(), 1);
}

TEST_F(Probing, GoroutinesMoveTheirStacksAndChangeThreads) {
  NEEDS_TOOL("go");
  Must({"go", "build", "-o", "calls", SourcePath("tests/programs/go/calls.go")});
  EXPECT_EQ(Probe("call:./calls:main.handle(path:str,id)", {"./calls"}), "done\n");
  const auto calls = FieldsOf("main.handle");
  EXPECT_EQ(calls.size(), 50);
  for (const auto& call : calls) {
    const int id = call["id"];
    EXPECT_EQ(call["path"], "/item/" + std::to_string(id));
    EXPECT_EQ(call["result"], id == 7 ? nlohmann::json() : nlohmann::json(100 + id));
    EXPECT_GE(call["duration"], 5'000'000);
  }
}

// The recorder stands still while the rings overflow, and so misses exits and entries alike.
TEST_F(Probing, AfterALossNoExitIsJoinedWithAnotherCall) {
  Write(
      "storm.c",
      "#include <signal.h>\n#include <unistd.h>\n"
      "__attribute__((noipa)) long same(long id) { if (id % 1000 == 0) usleep(2000); return id; }\n"
      "int main(void) { for (long id = 0; id < 300000; id++) { if (id == 999) kill(getppid(), "
      "SIGSTOP);\n"
      "  if (id == 200000) kill(getppid(), SIGCONT); same(id); } }\n");
  Must({"gcc", "-O2", "storm.c", "-o", "storm"});
  Probe("call:./storm:same(id)", {"./storm"});
  const nlohmann::json rows =
      Json({"table", "--by", "open", "--columns", "count,sum:id,sum:result"})["rows"];
  EXPECT_EQ(rows[0]["open"], 0);
  EXPECT_LT(rows[0]["count"], 290'000);
  EXPECT_EQ(rows[0]["sum:id"], rows[0]["sum:result"]);
  EXPECT_THAT(Cairn({"slowest"}).err, HasSubstr("were lost"));
}

}  // namespace
}  // namespace cairn::test
