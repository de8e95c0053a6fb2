#include <csignal>
#include <filesystem>
#include <numeric>
#include <sstream>

#include "support/probing.h"
#include "support/waiting.h"

namespace cairn::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class SlowRequests : public Probing {
 protected:
  void SetUp() override {
    NEEDS_BPF();
    Compile({"requests.c"}, {}, "requests");
  }
  std::string Serve() const {
    return Probe("call:./requests:handle(id:int,path:str)+Wall", {"./requests", "serve"});
  }
};

TEST_F(SlowRequests, EachCallsTimeLiesBetweenTheProgramsOwnTwo) {
  std::istringstream printed(Serve());
  const auto calls = FieldsOf("handle");
  ASSERT_EQ(calls.size(), 2000);
  for (int id = 0; id < 2000; ++id) {
    double inner = 0;
    double outer = 0;
    printed >> inner >> outer;
    EXPECT_EQ(calls[id]["path"], "/item/" + std::to_string(id));
    EXPECT_EQ(calls[id]["result"], id % 2 == 1 ? -id : id);
    EXPECT_GE(calls[id]["duration"], inner * 1e6);
    EXPECT_LE(calls[id]["duration"], outer * 1e6);
  }
}

TEST_F(SlowRequests, BothSlowOnesAreNamedWithTheirCauses) {
  Serve();
  // On a busy machine, a quick call can wait even longer for a CPU.
  std::map<int, nlohmann::json> by_id;
  for (const nlohmann::json calls = Json({"slowest"})["calls"];
       const nlohmann::json& call : calls) {
    by_id[call["fields"]["id"]] = call;
    EXPECT_EQ(call["name"], "handle");
    EXPECT_NEAR(call["cpu_ms"].get<double>() + call["blocked_ms"].get<double>() +
                    call["ready_ms"].get<double>(),
                call["duration_ms"], 0.001);
  }
  const auto place_of = [](const nlohmann::json& call, const std::string& state) {
    std::string stacks;
    for (const auto& place : call["stands_out"])
      stacks += place["state"] == state ? place["stack"].dump() : "";
    return stacks;
  };
  const nlohmann::json& busy = by_id.at(700);
  EXPECT_GE(busy["cpu_ms"], 30 * 0.95);
  EXPECT_EQ(busy["blocked_ms"], 0);
  EXPECT_THAT(place_of(busy, "running"), HasSubstr(R"("handle","compute")"));

  const nlohmann::json& blocked = by_id.at(1400);
  EXPECT_GE(blocked["blocked_ms"], 60 * 0.95);
  EXPECT_THAT(place_of(blocked, "blocked"), HasSubstr(R"("handle","update_table")"));
  const nlohmann::json& wait = blocked["critical_path"][0];
  EXPECT_EQ(wait["lock"], "table_lock");
  EXPECT_NE(wait["waker"]["tid"], blocked["tid"]);
  EXPECT_THAT(wait["meanwhile"][0]["stack"].dump(), HasSubstr(R"("hold_table","flush_table")"));
  EXPECT_EQ(wait["meanwhile"][0]["waker"]["kind"], "timer");

  const std::string text = MustCairn({"slowest", "--where", "id=1400"});
  EXPECT_THAT(text, ContainsRegex("Blocked [0-9.]+ ms on table_lock, whose holder, .*, was in "
                                  ".*usleep < flush_table, woken by a timer"));
  std::istringstream line(text.substr(text.find("--thread")));
  Words range(6);
  for (std::string& word : range) line >> word;
  EXPECT_EQ(FieldsOf("handle", range).at(0)["id"], 1400);
  const Stacks wall = Folded(Words{"--weight", "wall"} + range);
  EXPECT_NEAR(wall.Count(R"(update_table.*;\[blocked\]$)"),
              blocked["blocked_ms"].get<double>() * 1000, 2);
}

TEST_F(SlowRequests, EachHolderAnswersForItsOwnTurn) {
  Probe("call:./requests:handle+Wall", {"./requests", "queue"});
  const nlohmann::json path = Json({"slowest"})["calls"][0]["critical_path"];
  const auto first = std::ranges::find_if(path, [](const nlohmann::json& step) {
    return step["waker"]["stack"].dump().find("hold_for_two") != std::string::npos;
  });
  ASSERT_NE(first, path.end()) << path;
  EXPECT_GE((*first)["time_ms"], 57);
}

TEST_F(SlowRequests, PercentilesAreThoseOfTheDump) {
  Serve();
  std::vector<int64_t> all = Each(FieldsOf("handle"), "duration");
  std::ranges::sort(all);
  const nlohmann::json row = Json(
      {"table", "--event", "handle", "--by", "pid", "--columns",
       "p0:duration,p50:duration,p99:duration,p99.9:duration,p100:duration,p50:id"})["rows"][0];
  const nlohmann::json report = Json({"slowest"});
  for (const auto& [name, rank] :
       std::map<std::string, int>{{"p50", 1000}, {"p99", 1980}, {"p99.9", 1998}}) {
    EXPECT_EQ(row[name + ":duration"], all.at(rank - 1)) << name;
    EXPECT_DOUBLE_EQ(report["percentiles_ms"][name], static_cast<double>(all.at(rank - 1)) / 1e6)
        << name;
  }
  EXPECT_EQ(row["p0:duration"], all.front());
  EXPECT_EQ(row["p100:duration"], all.back());
  EXPECT_EQ(row["p50:id"], 999);
  for (const nlohmann::json& bin : report["histogram"]) {
    const auto is_inside = [&](int64_t time) {
      return static_cast<double>(time) / 1e6 >= bin["from_ms"] &&
             static_cast<double>(time) / 1e6 < bin["to_ms"];
    };
    EXPECT_EQ(bin["count"], std::ranges::count_if(all, is_inside));
  }
  EXPECT_EQ(Json({"top", "--weight", "duration"})["total"],
            (std::reduce(all.begin(), all.end()) + 500) / 1000);
}

TEST_F(SlowRequests, ConditionsAndBinsOfTimeAgreeWithTheDump) {
  Serve();
  const nlohmann::json events = Json({"dump", "--event", "handle"})["events"];
  std::map<int64_t, int> expected;
  for (const auto& event : events) {
    if (event["fields"]["result"] < 0 && event["fields"]["path"] != "/item/1")
      ++expected[std::llround(event["time_s"].get<double>() * 1e9) / 20'000'000];
  }
  std::map<int64_t, int> found;
  for (const nlohmann::json rows = Json({"table", "--by", "time:20ms", "--where", "result<0",
                                         "--where", "path != '/item/1'"})["rows"];
       const auto& row : rows) {
    EXPECT_TRUE(found.empty() ||
                found.rbegin()->first * 20 < row["time:20ms"].get<double>() * 1000);
    found[std::llround(row["time:20ms"].get<double>() / 0.02)] = row["count"];
  }
  EXPECT_EQ(found, expected);
  for (const auto& [condition, words] :
       std::map<std::string, std::string>{{"duration", "FIELD OP VALUE"},
                                          {"duration > 10", "with its unit"},
                                          {"id ~ 3", "only a text"},
                                          {"path ~ (", "bad regex"},
                                          {"path < a", "a text takes"},
                                          {"colour = red", "no field 'colour'"}}) {
    const Outcome outcome = Cairn({"top", "--where", condition});
    EXPECT_EQ(outcome.status, 2) << condition;
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
}

TEST_F(SlowRequests, SystemCallsWorkTooAndWhatIsMissingIsSaid) {
  Probe("SYSCALL", {"./requests", "serve"});
  const nlohmann::json call = Json({"slowest", "--where", "syscall=futex"})["calls"][0];
  EXPECT_EQ(call["name"], "futex");
  EXPECT_GE(call["duration_ms"], 57);
  EXPECT_TRUE(call["cpu_ms"].is_null());
  EXPECT_THAT(MustCairn({"slowest"}), HasSubstr("--stackwalk Profile+CSwitch+ReadyThread"));
  Record({"true"});
  EXPECT_THAT(Cairn({"slowest"}).err, HasSubstr("no events with a duration"));
  EXPECT_THAT(Cairn({"tree", "--weight", "wall"}).err, HasSubstr("needs context switches"));
}

TEST_F(SlowRequests, ContentionComesBeforeIdleThreads) {
  Probe("Wall", {"./requests", "crowd"});
  const nlohmann::json report = Json({"waits"});
  const nlohmann::json& first = report["merged"][0];
  EXPECT_EQ(first["kind"], "lock");
  EXPECT_EQ(first["threads"].size(), 8);
  EXPECT_EQ(first["locks"][0]["lock"], "table_lock");
  EXPECT_EQ(report["locks"][0]["lock"], "table_lock");
  const std::string text = MustCairn({"waits"});
  EXPECT_LT(text.find("use_table"), text.find("\nIdle"));
  EXPECT_THAT(text.substr(text.find("\nIdle")),
              ContainsRegex("16 threads, such as [^\n]*\n  on has_work\n"));
  EXPECT_THAT(MustCairn({"waits", "--by", "lock"}),
              ContainsRegex("Lock\n[^\n]* 8 +table_lock, in use_table\n"));
  EXPECT_EQ(Json({"table", "--by", "lock", "--weight", "wait"})["rows"][0]["lock"], "has_work");
  const nlohmann::json functions =
      Json({"top", "--event", "CSwitch", "--weight", "wait"})["functions"];
  EXPECT_EQ(functions[0]["function"], "await_work");
  EXPECT_EQ(functions[1]["function"], "use_table");
  const Stacks wall = Folded({"--weight", "wall"});
  EXPECT_NEAR(wall.Count(R"(\[blocked\]$)"), report["wait_ms"].get<double>() * 1000, 100);
  EXPECT_NEAR(wall.Count(R"(\[ready\]$)"), report["ready_ms"].get<double>() * 1000, 100);
}

TEST_F(SlowRequests, ACycleOfWaitersIsADeadlock) {
  const auto expect_cycle = [&](const std::string& one, const std::string& other) {
    const nlohmann::json deadlocks = Json({"waits"})["deadlocks"];
    ASSERT_EQ(deadlocks.size(), 1);
    const nlohmann::json& threads = deadlocks[0]["threads"];
    EXPECT_THAT(Each(threads, "lock").get<Words>(), testing::UnorderedElementsAre(one, other));
    EXPECT_EQ(threads[0]["holder_tid"], threads[1]["tid"]);
    EXPECT_THAT(MustCairn({"waits"}), HasSubstr("Deadlock at "));
  };
  Probe("CSwitch", {"./requests", "deadlock"});
  expect_cycle("table_lock", "index_lock");
  Probe("CSwitch", {"unshare", "--pid", "--fork", "--mount-proc", "./requests", "deadlock"});
  expect_cycle("table_lock", "index_lock");
  Child stuck({"./requests", "deadlock", "for good"}, folder_);
  ASSERT_TRUE(stuck.AwaitOutput("stuck"));
  MustCairn({"record", "--stackwalk", "CSwitch", "-d", "0.2", "-p", std::to_string(stuck.pid())});
  expect_cycle("table_lock", "index_lock");
  Probe("CSwitch", {"./requests", "files"});
  expect_cycle(Path("a.lock"), Path("b.lock"));
  Probe("Wall", {"./requests", "ordered"});
  EXPECT_EQ(Json({"waits"})["deadlocks"].size(), 0);
  EXPECT_THAT(MustCairn({"waits", "--by", "lock"}), HasSubstr("index_lock"));
}

TEST_F(Probing, APostgresStatementWaitsForAnothersTableLock) {
  std::string tools;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/usr/lib/postgresql", ignored)) {
    if (exists(entry.path() / "bin/postgres")) tools = entry.path() / "bin/";
  }
  SKIP_UNLESS(!tools.empty(), "Debian's PostgreSQL");
  Must({"chmod", "777", "."});
  const Words as_nobody = {"setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"};
  Must(as_nobody + Words{tools + "initdb", "--no-sync", "-U", "tester", "-A", "trust", "data"});
  Child server(as_nobody + Words{tools + "postgres", "-D", "data", "-k", folder_, "-h", "", "-F"},
               folder_);
  const Words client = {tools + "psql", "-XAt", "-h", folder_, "-U", "tester", "postgres"};
  const auto ask = [&](const std::string& query) { return Run(client + Words{"-c", query}).out; };
  ASSERT_TRUE(Eventually([&] { return ask("create table stock (n int)") == "CREATE TABLE\n"; }));
  Child recorder({CairnPath(), "record", "-p", std::to_string(server.pid()), "--stackwalk",
                  "usdt:" + tools + "postgres:postgresql:query(sql:str)+Wall"},
                 folder_);
  ASSERT_TRUE(Eventually([&] { return std::filesystem::exists(Path("profile.cairn")); }));

  // The holder goes on only once it is awaited. Its work outlasts the waiter's check for deadlocks.
  Words holding = client + Words{"-c", "begin",
                                 "-c", "lock table stock",
                                 "-c", "\\! touch held; until [ -e go ]; do sleep 0.01; done"};
  for (int turn = 0; turn < 8; ++turn) holding = holding + Words{"-c", "select pg_sleep(0.25)"};
  Child holder(holding + Words{"-c", "commit"}, folder_);
  ASSERT_TRUE(Eventually([&] { return std::filesystem::exists(Path("held")); }));
  Child waiter(client + Words{"-c", "select count(*) from stock"}, folder_);
  ASSERT_TRUE(
      Eventually([&] { return ask("select count(*) from pg_locks where not granted") == "1\n"; }));
  Write("go", "");
  EXPECT_EQ(waiter.Wait().out, "0\n");
  holder.Wait();
  for (Child* child : {&recorder, &server}) {
    kill(child->pid(), SIGINT);
    EXPECT_EQ(child->Wait().status, 0);
  }

  const nlohmann::json call = Json({"slowest"})["calls"][0];
  EXPECT_EQ(call["fields"]["sql"], "select count(*) from stock");
  const nlohmann::json& wait = call["critical_path"][0];
  EXPECT_GE(wait["time_ms"], 1900);
  EXPECT_THAT(wait["stack"].dump(), HasSubstr("LockAcquire"));
  EXPECT_NE(wait["waker"]["pid"], call["pid"]);
  EXPECT_THAT(wait["meanwhile"][0]["stack"].dump(), HasSubstr("pg_sleep"));
  EXPECT_THAT(Json({"waits"})["merged"][0]["stack"].dump(), HasSubstr("LockAcquire"));
}

}  // namespace
}  // namespace cairn::test
