#include <re2/re2.h>

#include <protozero/pbf_writer.hpp>

#include "profile/facts.h"
#include "support/foreign_file.h"
#include "support/made_profile.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Pprof : public ForeignFile {
 protected:
  using Samples = std::vector<std::pair<std::string, std::vector<int64_t>>>;

  // Types are written "cpu/nanoseconds", and stacks "main;work".
  std::string Make(const Words& types, const Samples& samples, const std::string& period_type = "",
                   int64_t period = 0, const std::string& file = "made.pb") const {
    std::string bytes;
    protozero::pbf_writer out(bytes);
    Words strings = {""};
    const auto id = [&](const std::string& text) -> uint64_t {
      if (std::ranges::count(strings, text) == 0) strings.push_back(text);
      return std::ranges::find(strings, text) - strings.begin();
    };
    const auto add_type = [&](int field, const std::string& type) {
      const Words parts = absl::StrSplit(type, '/');
      protozero::pbf_writer message(out, field);
      message.add_uint64(1, id(parts[0]));
      message.add_uint64(2, id(parts[1]));
    };
    for (const std::string& type : types) add_type(1, type);
    std::set<uint64_t> functions;
    for (const auto& [stack, values] : samples) {
      protozero::pbf_writer sample(out, 2);
      const Words names = absl::StrSplit(stack, ';');
      for (const std::string& name : std::views::reverse(names)) {
        sample.add_uint64(1, *functions.insert(id(name)).first);
      }
      sample.add_packed_int64(2, values.begin(), values.end());
    }
    for (const uint64_t function : functions) {
      {
        protozero::pbf_writer location(out, 4);
        location.add_uint64(1, function);
        protozero::pbf_writer(location, 4).add_uint64(1, function);
      }
      protozero::pbf_writer message(out, 5);
      message.add_uint64(1, function);
      message.add_uint64(2, function);
    }
    if (!period_type.empty()) add_type(11, period_type);
    out.add_int64(12, period);
    for (const std::string& text : strings) out.add_string(6, text);
    return Write(file, bytes);
  }

  using SelfWeights = std::map<std::string, int64_t>;

  SelfWeights Ours(const Words& arguments) const {
    SelfWeights weights;
    const nlohmann::json top = Json(Words{"top"} + arguments);
    for (const auto& row : top["functions"]) {
      if (row["self"] != 0) weights[row["function"]] = row["self"];
    }
    return weights;
  }

  // In microseconds.
  SelfWeights Theirs(const std::string& file, const std::string& type) const {
    SelfWeights weights;
    for (const std::string& line :
         SortedLines(Must({"go", "tool", "pprof", "-top", "-unit=us", "-nodefraction=0",
                           "-sample_index", type, file}))) {
      int64_t self = 0;
      std::string name;
      if (RE2::FullMatch(line, R"(\s*(-?\d+)us(?:\s+\S+){4}\s+(\w+))", &self, &name))
        weights[name] = self;
    }
    return weights;
  }
};

TEST_F(Pprof, CpuIsNotWeighedByRowsOrByOtherCounts) {
  NEEDS_TOOL("go");
  const std::vector<std::pair<Words, Samples>> files = {
      {{"cpu/microseconds"}, {{"main;much", {900}}, {"main;little", {100}}}},
      {{"cpu/microseconds", "alloc_samples/count", "alloc_size/bytes"},
       {{"main;much", {900, 0, 0}}, {"main;little", {100, 0, 0}}, {"main;new", {0, 5, 32}}}},
      {{"sample/count", "wall/microseconds", "cpu/microseconds"},
       {{"main;much", {1, 1000, 900}}, {"main;little", {9, 9000, 100}}}},
      {{"cpu-samples/count", "cpu-time/microseconds", "exception-samples/count"},
       {{"main;much", {1, 900, 0}}, {"main;little", {1, 100, 0}}, {"main;throw", {7, 0, 7}}}}};
  for (const auto& [types, samples] : files) {
    const std::string file = Make(types, samples);
    const auto cpu = std::ranges::find_if(types, [](const std::string& type) {
      return type.starts_with("cpu") && type.ends_with("seconds");
    });
    EXPECT_EQ(Ours({file}), Theirs(file, std::to_string(cpu - types.begin()))) << types[0];
    EXPECT_EQ(Ours({file}), (SelfWeights{{"much", 900}, {"little", 100}}));
    MustCairn({"export", file, "--format", "cairn", "-o", "kept"});
    EXPECT_EQ(Ours({"kept"}), Ours({file}));
  }
}

TEST_F(Pprof, TrueCountsStayTheDefault) {
  EXPECT_THAT(FoldedLines(Make({"samples/count", "cpu/nanoseconds"}, {{"main", {3, 30'000}}})),
              ElementsAre("unknown;main 3"));
  const std::string file = Make({"cpu/milliseconds", "alloc_size/bytes"},
                                {{"main", {30, 0}}, {"new", {0, 8}}}, "cpu/milliseconds", 10);
  EXPECT_THAT(FoldedLines(file), ElementsAre("unknown;main 3"));
  EXPECT_THAT(FoldedLines(file, {"--weight", "bytes"}), ElementsAre("unknown;new 8"));
  Make({"cpu/milliseconds"}, {{"main", {30}}}, "", 0, "other.pb");
  EXPECT_THAT(Cairn({"diff", file, "other.pb"}).err, HasSubstr("weighed by count and NEW by cpu"));
}

TEST_F(Pprof, OnlyCpuTimeIsCalledCpu) {
  for (const auto& [type, period_type, weight] : {std::tuple("wall", "", "wall"),
                                                  {"wall-time", "", "wall"},
                                                  {"time", "wallclock/ns", "wall"},
                                                  {"latency", "", "wall"},
                                                  {"period", "", "wall"},
                                                  {"off_cpu", "", "wait"},
                                                  {"delay", "", "wait"},
                                                  {"time", "cpu/ns", "cpu"},
                                                  {"task-clock", "", "cpu"}}) {
    const std::string file = Make({"samples/count", std::string(type) + "/milliseconds"},
                                  {{"main", {2, 7}}}, period_type);
    EXPECT_THAT(FoldedLines(file, {"--weight", weight}), ElementsAre("unknown;main 7000")) << type;
    EXPECT_EQ(Json({"info", file})["processes"][0]["cpu_ms"], std::string(weight) == "cpu" ? 7 : 0)
        << type;
    MustCairn({"export", file, "--format", "pprof", "-o", "again"});
    EXPECT_EQ(FoldedLines("again", {"--weight", weight}), FoldedLines(file, {"--weight", weight}));
  }
}

TEST_F(Pprof, NegativeValuesCancelOrAreShownApart) {
  NEEDS_TOOL("go");
  const std::string file = Make({"cpu/microseconds"}, {{"main;grew", {-30}},
                                                       {"main;grew", {20}},
                                                       {"main;grew", {80}},
                                                       {"main;shrank", {10}},
                                                       {"main;shrank", {-50}}});
  SelfWeights net = Ours({file});
  for (const auto& [name, weight] : Ours({file, "--event", "NegativeProfile"})) net[name] -= weight;
  EXPECT_EQ(net, Theirs(file, "cpu"));
  EXPECT_EQ(Ours({file}), (SelfWeights{{"grew", 70}}));
  EXPECT_THAT(Cairn({"top", file}).err, HasSubstr("--event NegativeProfile"));
  Make({"alloc_objects/count", "alloc_space/bytes", "inuse_space/bytes"},
       {{"main;freed", {0, 0, -4096}}});
  EXPECT_THAT(Cairn({"top", file}).err, HasSubstr("--event NegativeInUse"));
  EXPECT_EQ(Ours({file, "--event", "NegativeInUse"}), (SelfWeights{{"freed", 4096}}));
  Make({"cpu/seconds"}, {{"main", {INT64_MAX / 2}}});
  EXPECT_THAT(Complaint(Read("made.pb"), 1), HasSubstr("limit"));
}

TEST_F(Pprof, MemoryInUseIsNeverCappedByWhatWasAllocated) {
  const std::string file = Make({"alloc-space/bytes", "heap-space/bytes"}, {{"main", {10, 4000}}});
  EXPECT_THAT(Cairn({"top", file, "--weight", "outstanding"}).err,
              AllOf(HasSubstr("--event InUse"), HasSubstr("no weight 'outstanding'; they have")));
  EXPECT_EQ(Ours({file, "--event", "InUse"}), (SelfWeights{{"main", 4000}}));
  // A difference in which less was allocated, and more was kept.
  Make({"alloc_space/bytes", "inuse_space/bytes"}, {{"main", {500, 400}}, {"main", {-900, -100}}});
  EXPECT_EQ(Ours({file, "--event", "InUse"}), (SelfWeights{{"main", 300}}));
}

TEST_F(Pprof, GoroutinesMayStartAnywhere) {
  const std::string file =
      Make({"contentions/count", "delay/nanoseconds"},
           {{"runtime.main;main.main;sync.Wait", {1, 9}}, {"main.main.func1;sync.Lock", {3, 9}}});
  EXPECT_EQ(Json({"doctor", file})["broken"], 0);
}

TEST_F(Pprof, ExportsHaveAPeriodAStartAndOnlyUtf8) {
  NEEDS_TOOL("go");
  MadeProfile made;
  // A lone lead byte, a surrogate, an overlong form, and two sound characters.
  made.On(1).Add(3, "main;a\xe2\x82 \xed\xa0\x80 \xc0\xaf \xc3\xa9\xf0\x9f\x98\x80");
  made.builder().SetFact(facts::kStarted, "1700000000000000000");
  made.Save(Path("profile.cairn"));
  const std::string name = "a\ufffd \ufffd \ufffd \u00e9\U0001f600";
  MustCairn({"export", "--format", "pprof", "-o", "out"});
  EXPECT_THAT(Must({"env", "TZ=UTC", "go", "tool", "pprof", "-raw", "out"}),
              AllOf(HasSubstr("PeriodType: cpu nanoseconds\nPeriod: 1000000\n"),
                    HasSubstr("Time: 2023-11-14 22:13:20"), HasSubstr(name)));
  EXPECT_THAT(MustCairn({"table", "--by", "function", "--csv"}), HasSubstr(name));
}

}  // namespace
}  // namespace cairn::test
