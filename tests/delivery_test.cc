// The agent's deliveries, to the stand-in of tests/programs/profile_server.py.
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <filesystem>
#include <set>

#include "support/agent.h"
#include "support/python.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Delivery : public AgentRun, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    NEEDS_BPF();
    NEEDS_TOOL("python-otlp");
    NEEDS_TOOL("curl");
  }
  void TearDown() override { EXPECT_EQ(Read("faults"), ""); }

  static bool IsOtlp() { return GetParam() == "otlp"; }

  // In the script, `deliver` is `start` with the server, and `answer MODE` sets what that does.
  // `after_requests N` waits for so many more, and `delivered` says whether the queue is empty.
  std::string Served(const std::string& script, const Words& tls = {}) const {
    Write("mode", "ok");
    Write("requests", "");
    const Child server(
        Words{"python-otlp", SourcePath("tests/programs/profile_server.py"), ".", "0"} + tls,
        folder_);
    std::string port;
    if (!server.AwaitOutput(".\n") || !RE2::PartialMatch(server.Out(), R"(port (\d+))", &port))
      Fail("the server did not start");
    return Script(fmt::format("protocol={} url=http{}://127.0.0.1:{} port={}", GetParam(),
                              tls.empty() ? "" : "s", port, FreePort()) +
                  R"(
      deliver() { start --$protocol $url --metrics-port $port "$@"; }
      answer() { echo "$*" >next-mode; mv next-mode mode; }
      has_requests() { (($(wc -l <requests) >= $1)); }
      after_requests() { await has_requests $(($(wc -l <requests) + $1)); }
      delivered() { has_requests 1 && [[ $(metric "cairn_delivery_waiting_segments{server=\"$protocol\"}") == 0 ]]; }
      )" + script);
  }

  std::vector<nlohmann::json> Lines(const std::string& name) const {
    std::vector<nlohmann::json> lines;
    for (const absl::string_view line : absl::StrSplit(Read(name), '\n', absl::SkipEmpty()))
      lines.push_back(nlohmann::json::parse(std::string(line)));
    return lines;
  }

  // What the server took of one kind of profile, as folded stacks without a process.
  Stacks Accepted(const std::string& type = "cpu:nanoseconds") const {
    std::string folded;
    for (const nlohmann::json& profile : Lines("accepted")) {
      if (!profile["type"].get<std::string>().ends_with(":" + type)) continue;
      for (const auto& [stack, value] : profile["stacks"].items())
        folded += fmt::format("{} {}\n", stack, value.get<uint64_t>());
    }
    return Stacks(folded);
  }

  void ExpectAllOfTheStoreOnce() const {
    EXPECT_EQ(Accepted().Count(), Stored().Count());
    for (const char* function : {"middle;burn", "realigned;burn"})
      EXPECT_EQ(Accepted().Count(function), Stored().Count(function)) << function;
    std::set<std::string> ids;
    std::set<std::string> times;
    for (const nlohmann::json& profile : Lines("accepted")) {
      EXPECT_TRUE(ids.insert(profile["id"]).second) << profile["id"];
      // Pyroscope would keep only one profile of a series and a time.
      EXPECT_TRUE(
          times.insert(profile["labels"].dump() + profile["type"].dump() + profile["time"].dump())
              .second ||
          IsOtlp());
    }
  }

  nlohmann::json LabelsOf(const std::string& function) const {
    for (const nlohmann::json& profile : Lines("accepted")) {
      if (profile["stacks"].dump().find(function + ";burn") != std::string::npos)
        return profile["labels"];
    }
    return nlohmann::json::object();
  }

  uint64_t DroppedInAll() const {
    std::string count;
    RE2::PartialMatch(Log(), R"(dropped ([\d,]+) samples? in all)", &count);
    std::erase(count, ',');
    return count.empty() ? 0 : std::stoull(count);
  }
};
INSTANTIATE_TEST_SUITE_P(Server, Delivery, testing::Values("pyroscope", "otlp"),
                         [](const auto& kind) { return kind.param; });

TEST_P(Delivery, TheServerGetsWhatTheStoreHas) {
  SKIP_UNLESS(access(kDebianPython.c_str(), X_OK) == 0, kDebianPython);
  Write("spin.py", "def spin():\n for _ in range(20_000_000): pass\nspin()");
  Served("deliver --store store --off-cpu; ./program plain 300; ./program kernel 100; sleep 0.3; " +
         kDebianPython + " spin.py; stop");
  ExpectAllOfTheStoreOnce();
  EXPECT_TRUE(AllMatch(Accepted().With("middle;burn"), "^_start;.*main;outer;middle;burn", 50));
  EXPECT_EQ(Accepted().Count("<module>;spin"), Stored().Count(R"(<module>_\[py\];spin_)"));
  EXPECT_GT(Accepted().Count("<module>;spin"), 0);
  const nlohmann::json waits = Json({"top", "store", "--event", "OffCpu"});
  EXPECT_NEAR(Accepted("off_cpu:nanoseconds").Count() / 1000.0, waits["total"].get<double>(), 1);
  EXPECT_GT(waits["total"], 250'000);
  std::set<std::string> kinds;
  for (const nlohmann::json& profile : Lines("accepted")) {
    if (profile["type"].dump().find("off_cpu") != std::string::npos) continue;
    EXPECT_EQ(profile["type"],
              IsOtlp() ? "samples:count:cpu:nanoseconds" : "cpu:nanoseconds:cpu:nanoseconds");
    EXPECT_EQ(profile["period"], 1'000'000'000 / 499);
    for (const std::string& kind : profile.value("kinds", Words())) kinds.insert(kind);
  }
  if (IsOtlp()) {
    EXPECT_THAT(kinds, testing::ElementsAre("cpython", "kernel", "native"));
    return;
  }
  NEEDS_TOOL("go");
  std::map<bool, Words> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    if (entry.path().extension() != ".gz") continue;
    files[Must({"gzip", "-dc", entry.path()}).find("off_cpu") != std::string::npos].push_back(
        entry.path());
  }
  for (const auto& [is_off_cpu, paths] : files) {
    const Outcome pprof =
        Run(Words{"go", "tool", "pprof", "-top", "-sample_index=samples"} + paths);
    EXPECT_EQ(pprof.err, "");
    const uint64_t count =
        Stored({"--event", is_off_cpu ? "OffCpu" : "Profile", "--weight", "count"}).Count();
    EXPECT_THAT(pprof.out, HasSubstr(fmt::format(" of {} total", count)));
  }
}

TEST_P(Delivery, EachSampleArrivesOnceThroughEveryFailure) {
  Served(R"(deliver --store store --timeout 5s
            ./program plain 100000 &
            after_requests 2
            answer close; after_requests 2
            answer ok; after_requests 2
            answer 429 2; after_requests 3
            answer ok; after_requests 2
            answer hang; await grep -q '"hang"' requests
            answer 503; after_requests 1; ./program realigned 200
            kill -9 $agent; wait $agent || true
            deliver --store store; answer 502 3600; after_requests 1; stop
            answer ok; deliver --store store; await delivered; stop)");
  ExpectAllOfTheStoreOnce();
  EXPECT_GT(Stored().Count(), 1000);
  const std::vector<nlohmann::json> requests = Lines("requests");
  for (size_t i = 1; i < requests.size(); ++i) {
    if (requests[i - 1]["mode"] != "429") continue;
    EXPECT_GE(requests[i]["at"].get<double>() - requests[i - 1]["at"].get<double>(), 2);
  }
  EXPECT_THAT(Log(), HasSubstr("will try again: HTTP 429: the stand-in says ?[31mno"));
  EXPECT_THAT(Log(), HasSubstr("the next agent will deliver"));
  EXPECT_EQ(Json({"info", "store"})["events"][0]["lost"], 0);
}

TEST_P(Delivery, TheEndWaitsForASlowAnswer) {
  Served(R"(answer slow; deliver --store store --every 10m --timeout 1m; ./program plain 100; stop
            answer ok; deliver --store store; await delivered; stop)");
  ExpectAllOfTheStoreOnce();
}

TEST_P(Delivery, WhatIsSentAgainCanBeToldAsACopy) {
  Served(R"(answer mute; deliver --every 10m; ./program plain 100; kill $agent
            await has_requests 2; answer ok; wait $agent)");
  std::map<std::string, std::vector<nlohmann::json>> by_id;
  for (const nlohmann::json& profile : Lines("accepted")) by_id[profile["id"]].push_back(profile);
  ASSERT_FALSE(by_id.empty());
  for (const auto& [id, copies] : by_id) {
    EXPECT_GE(copies.size(), 2);
    EXPECT_THAT(copies, testing::Each(copies.front()));
  }
}

TEST_P(Delivery, ABacklogThatLeavesTheStoreIsCounted) {
  Served(R"(answer 503; deliver --store store; ./program plain 700; stop; cp -r store before
            deliver --store store --every 10m -F 1; after_requests 1
            rm -r store; answer ok; await delivered; kill -USR2 $agent; await test -d store; stop)");
  EXPECT_GT(DroppedInAll(), 100);
  EXPECT_EQ(Accepted().Count() + DroppedInAll(), Folded({"before"}).Count() + Stored().Count());
}

TEST_P(Delivery, ABacklogInANewStoreIsDelivered) {
  Served(
      R"(answer 503 3600; deliver --store store --every 10m; mv store old; ./program plain 200; stop
            answer ok; deliver --store store; await delivered; stop)");
  ExpectAllOfTheStoreOnce();
}

TEST_P(Delivery, ABacklogOutlastsAStartOnAFullDisk) {
  Served(R"(mkdir disk; mount -t tmpfs -o size=2M tmpfs disk
            head -c 3M /dev/zero >disk/filler 2>/dev/null || true
            answer 503; deliver --store disk/store --every 10m; rm disk/filler; ./program plain 200
            answer 503 3600; stop
            answer ok; deliver --store disk/store; await delivered; stop; cp -r disk/store .)");
  ExpectAllOfTheStoreOnce();
}

TEST_P(Delivery, AServerThatIsDownNeitherStallsNorFillsTheAgent) {
  Served(
      R"(answer 503; deliver --store store --queue 1s; ./program realigned 300; ./program plain 1500
            answer ok; await delivered; stop)");
  EXPECT_THAT(Log(), HasSubstr("the queue is full"));
  EXPECT_EQ(Accepted().Count("realigned"), 0);
  EXPECT_GT(Stored().Count("realigned"), 100);
  EXPECT_EQ(Accepted().Count() + DroppedInAll(), Stored().Count());
}

TEST_P(Delivery, WithoutAStoreItDeliversAsItEndsAndCountsTheRest) {
  Served("deliver --every 10m; ./program plain 300; stop");
  EXPECT_GT(Accepted().Count("middle;burn"), 100);
  EXPECT_EQ(DroppedInAll(), 0);
  Served("url=http://127.0.0.1:" + std::to_string(FreePort()) +
         "; deliver; ./program plain 300; stop");
  EXPECT_THAT(Log(), HasSubstr("will try again: "));
  EXPECT_GT(DroppedInAll(), 100);
}

TEST_P(Delivery, ARefusalIsLoggedAndNotRepeated) {
  Served(R"(answer 400; deliver --store store; ./program realigned 300; after_requests 1
            await delivered; answer partial; ./program plain 400; stop)");
  EXPECT_THAT(Log(), HasSubstr("refused, and dropped: HTTP 400: the stand-in says ?[31mno"));
  EXPECT_EQ(Accepted().Count() + DroppedInAll(), Stored().Count());
  EXPECT_GT(DroppedInAll(), 50);
  if (IsOtlp()) {
    EXPECT_THAT(Log(), HasSubstr("some samples are refused: HTTP 200: one was too old"));
  }
}

TEST_P(Delivery, WhatIsTooLargeIsSplit) {
  Compile({"many_stacks.c"}, {}, "many");
  Served(R"(record_then_answer() {
              answer 503 3600; deliver --store store -F 10000 --every 10m; eval "$1"; stop
              answer "$2"; deliver --store store -F 1; await delivered; stop
            }
            record_then_answer './many 2200; ./program deep 20' ok
            record_then_answer './many 100' 'limit 20000')");
  EXPECT_THAT(Read("requests"), HasSubstr("limit"));
  ExpectAllOfTheStoreOnce();
  EXPECT_GT(Accepted().weights().size(), 16'000);
  EXPECT_EQ(DroppedInAll(), 0);
  const Stacks deep = Accepted().With("descend;burn");
  EXPECT_TRUE(AllMatch(deep, "^_start;.*main;descend;", 50));
  EXPECT_EQ(deep.Count("frames left out"), IsOtlp() ? 0 : deep.Count());
}

TEST_P(Delivery, LabelsSayWhereAProcessBelongs) {
  const std::string id(64, 'c');
  Must({"mkdir", "pods"});
  Write("pods/shop-5d4_retail_cart-" + id + ".log", "");
  Served("id=" + id + R"(
      mkdir groups; mount -t cgroup2 none groups
      own=groups$(sed -n 's/^0:://p' /proc/self/cgroup)/test-$port
      inside() { mkdir -p $own/$1; sh -c 'echo $$ >$0/cgroup.procs; exec "$@"' $own/$1 "${@:2}"; }
      trap 'find $own -depth -type d -exec rmdir {} +' EXIT
      deliver --pod-logs pods --label region=north --label team.name=tools
      inside cri-containerd-$id.scope ./program plain 200 secret
      stop; deliver --send-command-lines --label host=renamed
      inside web@2.service ./program realigned 200 secret; stop)");
  nlohmann::json pod = LabelsOf("middle");
  nlohmann::json unit = LabelsOf("realigned");
  const auto name = [](const char* in_pyroscope, const char* in_otlp) {
    return IsOtlp() ? in_otlp : in_pyroscope;
  };
  EXPECT_EQ(pod[name("service_name", "service.name")], "cart") << pod;
  EXPECT_EQ(pod[name("pod", "k8s.pod.name")], "shop-5d4");
  EXPECT_EQ(pod[name("namespace", "k8s.namespace.name")], "retail");
  EXPECT_EQ(pod[name("container", "container.id")], id);
  EXPECT_EQ(pod[name("host", "host.name")].get<std::string>() + "\n", Must({"uname", "-n"}));
  EXPECT_EQ(pod["region"], "north");
  EXPECT_EQ(pod[name("team_name", "team.name")], "tools");
  EXPECT_THAT(pod.dump(), Not(HasSubstr("secret")));
  EXPECT_EQ(unit[name("command_line", "process.command_line")], "./program realigned 200 secret");
  EXPECT_EQ(unit[name("host", "host.name")], "renamed");
  EXPECT_EQ(unit[name("systemd_unit", "systemd.unit")], "web@2.service") << unit;
  EXPECT_EQ(unit[name("service_name", "service.name")], "web");
}

TEST_P(Delivery, SecretsGoOnlyToATrustedServer) {
  NEEDS_TOOL("openssl");
  for (const std::string name : {"server", "client"}) {
    Must({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=" + name,
          "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", name + ".key", "-out",
          name + ".crt"});
  }
  Write("server.pem", Read("server.crt") + Read("server.key"));
  Write("headers", "\xef\xbb\xbf# A comment\r\nX-Key: first\r\n\r\n");
  Served(
      R"(export CAIRN_PYROSCOPE_AUTHORIZATION='Bearer for-pyroscope' CAIRN_OTLP_AUTHORIZATION='Bearer for-otlp'
            ./program plain 100000 &
            deliver --client-cert client.crt --client-key client.key; await grep -q 'try again' log
            kill -9 $agent; wait $agent || true; [[ ! -s requests ]]
            url=$url/base/
            deliver --client-cert client.crt --client-key client.key --ca-file server.crt --tenant blue --$protocol-headers headers
            after_requests 1; echo 'Authorization: Basic second' >next; mv next headers; after_requests 2; stop)",
      {"server.pem", "client.crt"});
  EXPECT_THAT(Log(), HasSubstr("certificate"));
  const std::vector<nlohmann::json> requests = Lines("requests");
  EXPECT_THAT(requests.front()["path"].get<std::string>(), testing::MatchesRegex("/base/[pv].*"));
  EXPECT_EQ(requests.front()["headers"]["Authorization"], "Bearer for-" + GetParam());
  EXPECT_EQ(requests.front()["headers"]["X-Key"], "first");
  EXPECT_EQ(requests.back()["headers"]["Authorization"], "Basic second");
  EXPECT_EQ(requests.back()["headers"]["X-Scope-OrgID"], "blue");

  Write("headers", "Bearer private");
  const Outcome refused =
      Run({"unshare", "--pid", "--fork", "--mount-proc", CairnPath(), "agent", "--" + GetParam(),
           "http://127.0.0.1:1", "--" + GetParam() + "-headers", "headers"});
  EXPECT_THAT(refused.err, HasSubstr("line 1 of headers is no header"));
  EXPECT_THAT(refused.err + Log(), Not(testing::ContainsRegex("private|for-|second")));
}

}  // namespace
}  // namespace cairn::test
