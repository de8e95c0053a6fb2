#include <absl/strings/str_replace.h>

#include "support/foreign_file.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class JsonFormats : public ForeignFile {
 protected:
  std::string ComplaintWith(const std::string& text, const std::string& old_part,
                            const std::string& new_part) const {
    return Complaint(absl::StrReplaceAll(text, {{old_part, new_part}}), 1);
  }

  // Each slab is its type and its bytes. The last is the root.
  static std::string Jslb(const std::vector<std::pair<int, std::string>>& slabs) {
    const int count = static_cast<int>(slabs.size());
    const std::string header = std::string("\xdc\xdfJSLB\x01\0", 8) + Packed(1, count, count - 1);
    const size_t start = Aligned(header + Zeros(12 * slabs.size())).size();
    std::string table;
    std::string data;
    for (const auto& [type, bytes] : slabs) {
      table += Packed(type, static_cast<int>(start + data.size()), static_cast<int>(bytes.size()));
      data += Aligned(bytes);
    }
    return Aligned(header + table) + data;
  }
};

const std::string kV8Text = R"js({"nodes": [
{"id": 1, "callFrame": {"functionName": "(root)", "url": "", "lineNumber": -1}, "children": [2, 5]},
{"id": 2, "callFrame": {"functionName": "", "url": "file:///a/app.js", "lineNumber": 0, "columnNumber": 4},
 "hitCount": 1, "children": [7]},
{"id": 7, "callFrame": {"functionName": "work", "url": "file:///a/app.js", "lineNumber": 9}, "hitCount": 2},
{"id": 5, "callFrame": {"functionName": "(idle)", "url": ""}, "hitCount": 1}],
"startTime": 5000, "endTime": 6000, "samples": [7, 5, 2, 7], "timeDeltas": [100, 300, -100, 400]})js";

const std::string kSpeedscopeText =
    R"js({"$schema": "https://www.speedscope.app/file-format-schema.json",
"name": "app", "shared": {"frames": [{"name": "main"}, {"name": "work", "file": "a.py", "line": 3}]},
"profiles": [
{"type": "sampled", "name": "one", "unit": "seconds", "startValue": 1, "endValue": 2,
 "samples": [[0, 1], [0], [0, 1]], "weights": [0.25, 0.5, 0.125]},
{"type": "evented", "name": "two", "unit": "milliseconds", "startValue": 1000, "endValue": 1020, "events": [
 {"type": "O", "frame": 0, "at": 1001}, {"type": "O", "frame": 1, "at": 1003}, {"type": "C", "frame": 1, "at": 1007},
 {"type": "C", "frame": 0, "at": 1008}, {"type": "O", "frame": 1, "at": 1010}]},
{"type": "sampled", "name": "heap", "unit": "bytes", "samples": [[1]], "weights": [4096]},
{"type": "sampled", "name": "calls", "unit": "none", "samples": [[0]], "weights": [6]}]})js";

TEST_F(JsonFormats, V8SamplesAreInTimeOrderAndStandForWallTime) {
  const std::string closure = "JavaScript;(root);(anonymous app.js:1:5)_[j]";
  const Words counts = {"JavaScript;(root);(anonymous app.js:1:5)_[j] 1", closure + ";work_[j] 2",
                        "JavaScript;(root);(idle) 1"};
  EXPECT_EQ(FoldedFrom(kV8Text), counts);
  EXPECT_THAT(
      FoldedFrom(kV8Text, {"--weight", "wall"}),
      ElementsAre(closure + " 100", closure + ";work_[j] 500", "JavaScript;(root);(idle) 300"));
  EXPECT_THAT(MustCairn({"table", "input", "--by", "line", "--csv"}), HasSubstr("app.js:10"));
  EXPECT_EQ(Json({"info", "input"})["processes"][0]["cpu_ms"], 0);
  EXPECT_EQ(FoldedFrom(kV8Text.substr(0, kV8Text.find(", \"samples")) + "}"), counts);
  EXPECT_EQ(FoldedFrom(absl::StrReplaceAll(
                kV8Text, {{", \"children\": [7]", ""}, {"\"id\": 7", "\"parent\": 2, \"id\": 7"}})),
            counts);
}

TEST_F(JsonFormats, NamesakesStayApart) {
  const auto names_with = [&](const std::string& text, const std::string& from,
                              const std::string& to) {
    return MustCairn({"table", Write("made", absl::StrReplaceAll(text, {{from, to}})), "--by",
                      "function", "--csv"});
  };
  const std::string idle = R"js("(idle)", "url": "")js";
  EXPECT_THAT(names_with(kV8Text, idle, R"("work", "url": "file:///b/app.js", "lineNumber": 9)"),
              AllOf(HasSubstr("work (/a/app.js)"), HasSubstr("work (/b/app.js)")));
  EXPECT_THAT(names_with(kV8Text, idle, R"("work", "url": "file:///a/app.js", "lineNumber": 2)"),
              AllOf(HasSubstr("work (app.js:10:0)"), HasSubstr("work (app.js:3:0)")));
  EXPECT_THAT(names_with(kSpeedscopeText, R"("main")", R"("work", "file": "b/a.py")"),
              HasSubstr("work (b/a.py)"));
}

TEST_F(JsonFormats, V8FaultsAreNamed) {
  EXPECT_THAT(ComplaintWith(kV8Text, "[7, 5,", "[8, 5,"), HasSubstr("V8 CPU profile: node 8"));
  EXPECT_THAT(ComplaintWith(kV8Text, "[7]", "[7, 1]"), HasSubstr("circle"));
  EXPECT_THAT(ComplaintWith(kV8Text, "[7]", "[7, 5]"), HasSubstr("two parents"));
  EXPECT_THAT(ComplaintWith(kV8Text, "[100, ", "["), HasSubstr("4 samples, but 3"));
  EXPECT_THAT(Complaint(kV8Text.substr(0, kV8Text.size() - 9), 0), HasSubstr("cut short"));
  Write("seed.cpuprofile", kV8Text);
  ExpectSurvivesDamage(kV8Text);
}

TEST_F(JsonFormats, ReadsWhatNodeWrites) {
  NEEDS_TOOL("node");
  Write("app.js",
        "function spin() { for (const end = Date.now() + 100; Date.now() < end;); }\nspin();\n");
  Must({"node", "--cpu-prof", "--cpu-prof-name=app.cpuprofile", "app.js"});
  const auto file = nlohmann::json::parse(Read("app.cpuprofile"));
  std::map<int, std::string> names;
  for (const auto& node : file["nodes"]) names[node["id"]] = node["callFrame"]["functionName"];
  std::map<std::string, int> theirs;
  for (const int id : file["samples"]) ++theirs[names[id].empty() ? "(anonymous" : names[id]];
  std::map<std::string, int> ours;
  const nlohmann::json top = Json({"top", "app.cpuprofile", "--limit", "100000"});
  for (const auto& row : top["functions"]) {
    const std::string name = row["function"];
    if (row["self"] != 0)
      ours[name.starts_with("(anonymous") ? "(anonymous" : name] += row["self"].get<int>();
  }
  EXPECT_EQ(ours, theirs);
  EXPECT_EQ(Json({"doctor", "app.cpuprofile"})["broken"], 0);
}

TEST_F(JsonFormats, SpeedscopeIsWeighedInItsOwnUnits) {
  EXPECT_THAT(FoldedFrom(kSpeedscopeText, {"--thread", "one"}),
              ElementsAre("app;main 500000", "app;main;work 375000"));
  EXPECT_THAT(FoldedFrom(kSpeedscopeText, {"--thread", "two"}),
              ElementsAre("app;main 3000", "app;main;work 4000", "app;work 10000"));
  EXPECT_THAT(FoldedFrom(kSpeedscopeText, {"--from", "0.5"}), ElementsAre("app;main;work 125000"));
  EXPECT_THAT(FoldedFrom(kSpeedscopeText, {"--event", "Allocation"}), ElementsAre("app;work 4096"));
  EXPECT_THAT(FoldedFrom(kSpeedscopeText, {"--event", "Count"}), ElementsAre("app;main 6"));
  MustCairn({"export", "input", "--format", "cairn", "-o", "out"});
  EXPECT_EQ(FoldedLines("out"), FoldedLines("input"));
  MustCairn({"export", "input", "--format", "pprof", "-o", "out"});
  EXPECT_EQ(FoldedLines("out", {"--weight", "wall"}), FoldedLines("input"));
}

TEST_F(JsonFormats, SpeedscopeFaultsAreNamed) {
  const std::string& text = kSpeedscopeText;
  EXPECT_THAT(ComplaintWith(text, "[[1]]", "[[2]]"),
              HasSubstr("speedscope profile: in profile 2, index 2"));
  EXPECT_THAT(ComplaintWith(text, "0.25, ", ""), HasSubstr("3 samples, but 2 weights"));
  EXPECT_THAT(ComplaintWith(text, "0.25", "-1"), HasSubstr("negative"));
  EXPECT_THAT(ComplaintWith(text, "0.25", "1e30"), HasSubstr("limit"));
  EXPECT_THAT(ComplaintWith(text, "1007", "1002"), HasSubstr("precedes"));
  EXPECT_THAT(ComplaintWith(text, "\"C\", \"frame\": 1", "\"C\", \"frame\": 0"),
              HasSubstr("innermost"));
  EXPECT_THAT(ComplaintWith(text, "\"bytes\"", "\"cubits\""), HasSubstr("'cubits'"));
  EXPECT_THAT(Complaint(text.substr(0, text.find("1007")), 0), HasSubstr("cut short"));
  Write("seed.speedscope.json", text);
  ExpectSurvivesDamage(text);
}

TEST_F(JsonFormats, SlabsStandForTheirJson) {
  const std::string root =
      R"js({"meta": {"interval": 1, "preprocessedProfileVersion": 55}, "threads": { "$s" : 6 }})js";
  const std::string file = Jslb(
      {{10, R"js(["main", "{\"$s\":0}"])js"},
       {1, Packed(uint8_t{0}, uint8_t{1})},
       {4, Packed(-1, 0)},
       {2, Packed(int16_t{1}, int16_t{0}, int16_t{1})},
       {7, Packed(0.5, 1.0, 1000.25)},
       {6, Packed(2.0F, 300.0F, 5.0F)},
       {10, R"js([{"processName": "app", "stringArray": {"$s":0}, "funcTable": {"name": {"$s":1}},
"frameTable": {"func": {"$s":1}}, "stackTable": {"prefix": {"$s":2}, "frame": {"$s":1}},
"samples": {"stack": {"$s":3}, "timeDeltas": {"$s":4}, "weight": {"$s":5}}}])js"},
       {10, root}});
  EXPECT_THAT(FoldedFrom(file), ElementsAre("app;main_[l] 300", "app;main_[l];{\"$s\":0}_[l] 7"));
  EXPECT_THAT(FoldedFrom(file, {"--from", "1"}), ElementsAre("app;main_[l];{\"$s\":0}_[l] 5"));
  EXPECT_THAT(Complaint(file.substr(0, file.size() - 20), 1), HasSubstr("cut short"));
  EXPECT_THAT(Complaint(Jslb({{10, root}}), 1), HasSubstr("slab 6"));
  EXPECT_THAT(Complaint(Jslb({{10, R"({"$s":0})"}}), 1), HasSubstr("limit"));
  Write("seed.jslb", file);
  ExpectSurvivesDamage(file);
}

}  // namespace
}  // namespace cairn::test
