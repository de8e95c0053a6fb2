// The agent with a store alone.
#include "support/agent.h"

#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <filesystem>
#include <set>
#include <sstream>

#include "formats/store.h"
#include "support/python.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kBurning = "^_start;.*main;outer;middle;burn";

class Agent : public AgentRun {
 protected:
  std::vector<StoredSegment> Segments() const {
    std::vector<StoredSegment> all;
    for (const std::string& hour : ListStoreHours(Path("store")))
      std::ranges::copy(ListStoreHour(Path("store"), hour), std::back_inserter(all));
    return all;
  }
  double BurnedMilliseconds(const Words& flags = {}) const {
    return static_cast<double>(Stored(Words{"--weight", "cpu"} + flags).Count("burn")) / 1000;
  }
};

TEST_F(Agent, EachSegmentIsNamedAndStandsAlone) {
  Script(R"(./program plain 100000 & early=$!
            start --store store
            cp program deleted; ./deleted plain 600 & late=$!
            sleep 0.2; rm deleted; wait $late; kill $early; stop; rm program)");
  EXPECT_TRUE(AllMatch(Stored({"--process", "program"}).Physical().With("burn"), kBurning, 100));
  EXPECT_TRUE(AllMatch(Stored({"--process", "deleted"}).Physical().With("burn"), kBurning, 100));
  const nlohmann::json info = Json({"info", "store", "--process", "program"});
  ASSERT_EQ(info["processes"].size(), 1) << info;
  EXPECT_EQ(info["processes"][0]["command_line"], Words({"./program", "plain", "100000"}));
  EXPECT_EQ(info["warnings"].size(), 0) << info;

  ASSERT_GE(Segments().size(), 3);
  uint64_t alone = 0;
  for (const StoredSegment& segment : Segments())
    alone += Folded({"store/" + segment.Path()}).Count("main;outer;middle;burn");
  EXPECT_EQ(alone, Stored().Count("main;outer;middle;burn"));
  EXPECT_EQ(Stored().Count("folded_in"), 0);
}

TEST_F(Agent, DebugInfoIsAChoice) {
  Compile({"shapes.c"}, {"-g"}, "described");
  Script("start --store store --debug-info --no-command-lines; ./described plain 300; stop");
  EXPECT_GT(Stored().Count(R"(middle;folded_in_\[i\];burn)"), 50);
  const nlohmann::json info = Json({"info", "store"});
  for (const auto& process : info["processes"])
    EXPECT_EQ(process["command_line"].size(), 0) << process;
}

TEST_F(Agent, ShortProcessesKeepTheirOwnNamesAndStacks) {
  std::istringstream times(Script(R"(cp program other; start --store store -F 199
      TIMEFORMAT='%U %S'
      { time for i in {1..250}; do ./program plain 3; ./other realigned 3; done; } 2>&3; stop)"));
  double user = 0;
  double system = 0;
  ASSERT_TRUE(times >> user >> system);
  EXPECT_TRUE(
      AllMatch(Stored().With("burn"), "^(program;_start;.*;outer|other;_start;.*;realigned)", 100));
  // The kernel's own account is the truth: a program this short burns less than it is asked to.
  const double sampled = Json({"top", "store", "--weight", "cpu"})["total"].get<double>() / 1e6;
  EXPECT_NEAR(sampled / (user + system), 1, 0.25);
  const nlohmann::json processes = Json({"info", "store"})["processes"];
  for (const auto& process : processes) {
    EXPECT_THAT(process["name"].get<std::string>(), Not(testing::StartsWith(":")));
    EXPECT_EQ(process["cgroup"], processes[0]["cgroup"]) << process;
    if (process["name"] == "other") {
      EXPECT_EQ(process["command_line"].at(1), "realigned");
    }
  }
}

TEST_F(Agent, RuntimesHaveTheirFrames) {
  SKIP_UNLESS(access(kDebianPython.c_str(), X_OK) == 0, kDebianPython);
  Write("spin.py", "def spin():\n for _ in range(30_000_000): pass\nspin()");
  Script("start --store store; " + kDebianPython + " spin.py; stop");
  const Stacks stacks = Stored({"--process", "python"});
  EXPECT_GT(stacks.Count(R"(;<module>_\[py\];spin_\[py\])"), 20);
  // Those from before the reader knew the process must say so.
  EXPECT_TRUE(AllMatch(Stored({"--frames", "native"}).With("_PyEval_EvalFrame"), "^python", 20));
  EXPECT_TRUE(
      AllMatch(stacks.With("PyRun_.*File.*;PyEval_EvalCode").Without(R"(_\[py\])"), "^$", 0));
}

TEST_F(Agent, TheStoreKeepsItsSizeAndItsNewestSegments) {
  const std::string out = Script(R"(
      mkdir -p store/2001-01-01T00Z; echo mine >store/notes; echo mine >store/2001-01-01T00Z/notes
      start --store store --store-size 64K --every 50ms
      ./program realigned 300; ./program plain 1500
      "$cairn" agent --store store 2>second || true
      stop; start --store store --store-size 64K --every 50ms; ./program plain 100; stop
      du -s --block-size 1 --exclude 2001-* --exclude notes store >&3)");
  EXPECT_LE(std::stoi(out), 64 << 10);
  EXPECT_GE(std::stoi(out), 40 << 10);
  EXPECT_THAT(Read("second"), HasSubstr("another agent is writing to store"));
  EXPECT_EQ(Read("store/notes") + Read("store/2001-01-01T00Z/notes"), "mine\nmine\n");
  EXPECT_EQ(Stored().Count("realigned"), 0);
  EXPECT_GT(Stored().Count("middle;burn"), 0);
  const std::vector<StoredSegment> segments = Segments();
  EXPECT_EQ(segments.back().number - segments.front().number + 1, segments.size());
}

TEST_F(Agent, BeingKilledCostsOnlyTheOpenSegment) {
  Script(R"(for round in 1 2 3; do
              start --store store --every 20ms; ./program plain 300
              sealed() { "$cairn" export store 2>&1 | grep -q "^round$round;"; }
              cp program round$round; ./round$round plain 50; await sealed
              kill -9 $agent; wait $agent || true
            done)");
  EXPECT_THAT(Json({"info", "store"})["warnings"].get<Words>(),
              testing::Each(HasSubstr("the store covers only")));
  EXPECT_NEAR(BurnedMilliseconds({"--process", "program"}), 900, 250);
}

TEST_F(Agent, AFullDiskTurnsTheStoreOver) {
  Script(R"(mkdir disk; mount -t tmpfs -o size=200k tmpfs disk
            head -c 1M /dev/zero >disk/filler 2>/dev/null || true
            start --store disk/store --every 50ms
            await grep -q 'not stored' log
            truncate -s 160k disk/filler; ./program realigned 200; ./program plain 1500
            stop; cp -r disk/store .)");
  EXPECT_THAT(Log(), HasSubstr("No space left on device"));
  EXPECT_THAT(Log(), HasSubstr("the store takes segments again"));
  EXPECT_EQ(Json({"info", "store"})["warnings"].size(), 0);
  EXPECT_EQ(Stored().Count("realigned"), 0);
  EXPECT_GT(Stored().Count("middle;burn"), 0);
}

TEST_F(Agent, SegmentsFollowAStepOfTheClock) {
  Compile({"disturb.c"}, {"-shared", "-fPIC"}, "disturb.so");
  const std::string out = Script(R"(
      launcher="env LD_PRELOAD=./disturb.so"; start --store store
      ./program realigned 300
      before=$(ls store/*/ | wc -l); has_sealed() { (($(ls store/*/ | wc -l) > before + 1)); }; await has_sealed
      echo -864000 >step; mv step clock-step; await grep -q jumped log
      ./program plain 300; stop; date -d '5 days ago' +%FT%T%:z | tr -d '\n' >&3)");
  EXPECT_THAT(Log(), HasSubstr("the clock has jumped by -864000.0 s"));
  EXPECT_TRUE(AllMatch(Stored({"--to", out}).With("burn"), "middle", 50));
  EXPECT_TRUE(AllMatch(Stored({"--from", out}).With("burn"), "realigned", 50));
  // What was written first goes first, whatever its date.
  const std::vector<StoredSegment> before = Segments();
  Script("start --store store --store-size " + std::to_string((before.size() + 3) * 4096) +
         " --every 10m; stop");
  EXPECT_GT(std::ranges::min(Segments(), {}, &StoredSegment::number).number, 1);
  EXPECT_EQ(std::ranges::min(Segments(), {}, &StoredSegment::number).number + Segments().size(),
            before.size() + 2);
}

TEST_F(Agent, UnderPressureItLowersItsRateAndKeepsTheWeights) {
  Script(R"(start --store store -F 2000 --cpu-limit 0.001
            await grep -q 'counting as 2' log; ./program plain 1500; stop)");
  EXPECT_THAT(Log(), HasSubstr("lowering the rate to 1000 Hz"));
  EXPECT_NEAR(BurnedMilliseconds(), 1500, 300);
  EXPECT_NEAR(Stored().Count("burn"), 2 * BurnedMilliseconds(), 1);
  const Words dump = absl::StrSplit(MustCairn({"dump", "store", "--focus", "burn"}), "Profile:");
  EXPECT_LT(dump.size(), 0.6 * Stored().Count("burn"));
  EXPECT_EQ(Cairn({"top", "store"}).err, "");
}

TEST_F(Agent, ItReportsOnItself) {
  NEEDS_TOOL("curl");
  const std::string port = std::to_string(FreePort());
  Script("port=" + port + R"(
      start --store store --metrics-port $port --every 10m; ./program plain 300
      has_sealed() { [[ $(metric cairn_segments_total) == 1 ]]; }
      kill -USR2 $agent; await has_sealed
      curl -sf http://127.0.0.1:$port/metrics >metrics; cp /proc/net/tcp sockets
      "$cairn" agent --store other --metrics-port $port 2>second || true
      kill -9 $agent)");
  std::map<std::string, double> values;
  for (const absl::string_view line : absl::StrSplit(Read("metrics"), '\n', absl::SkipEmpty())) {
    if (RE2::FullMatch(std::string(line), R"(# (HELP \w+ .+|TYPE \w+ (counter|gauge)))")) continue;
    std::string name;
    double value = 0;
    ASSERT_TRUE(RE2::FullMatch(std::string(line), R"((\w+) (\S+))", &name, &value)) << line;
    values[name] = value;
  }
  const nlohmann::json info = Json({"info", "store"});
  EXPECT_EQ(values.at("cairn_samples_total"), info["events"][0]["count"]);
  EXPECT_EQ(values.at("cairn_broken_stacks_total"), info["stacks"]["broken"]);
  EXPECT_EQ(values.at("cairn_sample_rate_hertz"), 499);
  for (const char* name :
       {"cairn_whole_stacks_ratio", "process_cpu_seconds_total", "process_resident_memory_bytes",
        "cairn_bpf_map_bytes", "cairn_store_bytes"}) {
    EXPECT_GT(values.at(name), 0) << name;
  }
  EXPECT_THAT(Read("sockets"),
              HasSubstr(fmt::format("0100007F:{:04X} 00000000:0000 0A", std::stoi(port))));
  EXPECT_THAT(Read("second"), HasSubstr("cannot serve the metrics"));
}

TEST_F(Agent, BlockedTimeIsSampledAtABoundedRate) {
  Compile({"blocking.c"}, {}, "blocking");
  const std::string out = Script("start --store store --off-cpu -F 200; ./blocking >&3; stop");
  double brief = 0;
  double stalled = 0;
  double blocks = 0;
  ASSERT_TRUE(RE2::PartialMatch(out, R"((\d+) (\d+) (\d+))", &brief, &stalled, &blocks));
  const Stacks waits = Stored({"--event", "OffCpu", "--process", "blocking"}).Physical();
  EXPECT_TRUE(AllMatch(waits.With("stall"), "^_start;.*main;stall;"));
  EXPECT_NEAR(waits.Count("main;stall"), stalled, 0.1 * stalled);
  EXPECT_NEAR(waits.Count("main;block_briefly"), brief, 0.3 * brief);
  EXPECT_LT(Stored({"--event", "OffCpu", "--weight", "count"}).Count(), blocks / 2);
}

TEST_F(Agent, WrongUsageIsExplained) {
  for (const auto& [flags, words] : std::map<Words, std::string>{
           {{}, "say where the samples go"},
           {{"--store", "s", "--every", "1ms"}, "--every takes from 10ms"},
           {{"--store", "s", "--cpu-limit", "nan"}, "--cpu-limit takes"},
           {{"--store", "s", "--label", "__name__=x"}, "--label takes KEY=VALUE"},
           {{"--otlp", "localhost:4318"}, "a server's URL is its base"},
           {{"--otlp", "http://127.0.0.1:99999"}, "a server's URL is its base"},
           {{"--otlp", "http://me:secret@127.0.0.1:1"}, "not in the URL"},
           {{"--otlp", "file:///nothing"}, "a server's URL is its base"}}) {
    const Outcome outcome =
        Run(Words{"unshare", "--pid", "--fork", "--mount-proc", CairnPath(), "agent"} + flags);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
}

}  // namespace
}  // namespace cairn::test
