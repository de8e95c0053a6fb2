#include <filesystem>

#include "support/probing.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class ProgramSpans : public Probing {
 protected:
  std::string Build(const Words& flags = {}, const std::string& output = "program",
                    const std::string& compiler = "") const {
    return Compile({"spans.c"}, Words{"-Wall", "-Wextra", "-Werror"} + flags, output, compiler);
  }

  void ExpectAllSpans() const {
    const auto requests = FieldsOf("Span", {"--where", "name ~ ^GET"});
    ASSERT_EQ(requests.size(), 20);
    for (int id = 0; id < 20; ++id) {
      EXPECT_EQ(requests[id]["name"], "GET /item/" + std::to_string(id));
      EXPECT_EQ(requests[id]["tag:user"], id % 2 == 1 ? "ann" : "bob");
      EXPECT_EQ(requests[id]["tag:request"], std::to_string(id));
      EXPECT_GE(requests[id]["duration"], id % 2 == 1 ? 44'000'000 : 14'000'000);
    }
    EXPECT_EQ(Each(FieldsOf("Span", {"--where", "name = handed over"}), "switched").dump(), "[1]");
    EXPECT_EQ(Each(FieldsOf("Span", {"--where", "open = 1"}), "name").dump(), R"(["never ended"])");
    const auto marks = FieldsOf("Mark");
    ASSERT_EQ(marks.size(), 21);
    EXPECT_EQ(marks[19].dump(), R"({"name":"sent 19","tag:request":"19","tag:user":"ann"})");
    EXPECT_EQ(marks[20].dump(), R"({"name":"idle","tag:request":"19","tag:user":""})");
  }
};

TEST_F(ProgramSpans, NeedNoFlagAndCostNothingWithoutARecorder) {
  const std::string program = Build();
  EXPECT_EQ(Must({program}), "0 evaluations\n");
  EXPECT_EQ(MustCairn({"record", "--", program}), "20 evaluations\n");
  ExpectAllSpans();
  EXPECT_TRUE(AllMatch(Folded({"--event", "Span", "--where", "name=render"}).Physical(),
                       ";main;serve$", 20));
  EXPECT_EQ(Json({"slowest", "--where", "tag:user=ann", "--limit", "100"})["calls"].size(), 20);
}

TEST_F(ProgramSpans, ATagsShareOfTheCpuIsRight) {
  Record({Build()});
  std::map<std::string, double> samples;
  for (const nlohmann::json rows = Json({"table", "--by", "tag:user"})["rows"];
       const auto& row : rows)
    samples[row["tag:user"]] = row["count"];
  const double all = samples["ann"] + samples["bob"];
  EXPECT_NEAR(samples["ann"] / all, 0.75, 4 * std::sqrt(0.75 * 0.25 / all));
  EXPECT_EQ(Folded({"--where", "user = ann"}).Count(), samples["ann"]);
  EXPECT_EQ(Folded({"--where", "request >= 18"}).Count(),
            Folded({"--where", "request ~ ^1[89]$"}).Count());
  MustCairn({"export", "--format", "cairn", "--from", "0.2", "-o", "part.cairn"});
  EXPECT_EQ(Json({"table", "part.cairn", "--by", "tag:request"})["rows"],
            Json({"table", "--from", "0.2", "--by", "tag:request"})["rows"]);
}

TEST_F(ProgramSpans, InAStrippedCppLibraryBuiltByClang) {
  NEEDS_TOOL("clang++-19");
  const std::string library =
      Build({"-Wno-deprecated", "-shared", "-fPIC", "-s", "-Wl,--gc-sections"}, "library.so",
            "clang++-19");
  Must({"gcc", library, "-o", "launcher"});
  EXPECT_THAT(Cairn({"record", "--", "./launcher"}).err, HasSubstr("--stackwalk Span"));
  Probe("Span", {"./launcher"});
  ExpectAllSpans();
}

TEST_F(ProgramSpans, InAProgramThatTheCommandStarts) {
  const std::string program = Build({"-static"});
  Probe("span:" + program, {"env", program});
  ExpectAllSpans();
  const Outcome late = Cairn({"record", "--stackwalk", "Span", "--", "env", program, "attach"});
  EXPECT_THAT(late.err, HasSubstr("a moment after it was loaded"));
  ExpectAllSpans();
}

TEST_F(ProgramSpans, WithAnyLinker) {
  for (const std::string linker : {"lld", "mold"}) {
    NEEDS_TOOL("ld." + linker);
    Record({Build({"-fuse-ld=" + linker})});
    ExpectAllSpans();
  }
}

TEST_F(ProgramSpans, OneWhoseScopeWasLeftDoesNotGoOn) {
  Write("left.c",
        "#include <cairn/span.h>\n#include <pthread.h>\n#include <setjmp.h>\n#include "
        "<unistd.h>\njmp_buf out;\n"
        "void* ends(void* p) { CAIRN_SPAN(\"thread\"); pthread_exit(p); }\n"
        "__attribute__((noipa)) void jumps(void) { CAIRN_SPAN(\"jump\"); longjmp(out, 1); }\n"
        "int main(void) { pthread_t t; pthread_create(&t, 0, ends, 0); pthread_join(t, 0);\n"
        "  if (!setjmp(out)) jumps();\n  usleep(500000); cairn_mark(\"later\"); }\n");
  Must({"gcc", "-O2", "-I", SourcePath("include"), "left.c", "-o", "left"});
  Record({"./left"});
  const double later = Json({"dump", "--event", "Mark"})["events"][0]["time_s"];
  const nlohmann::json spans = Json({"slowest"})["calls"];
  EXPECT_EQ(spans.size(), 2);
  for (const nlohmann::json& span : spans) EXPECT_LT(span["to_s"], later);
}

TEST_F(ProgramSpans, InARunningProcess) {
  Child running({Build(), "attach"}, folder_);
  MustCairn({"record", "--stackwalk", "Span", "-p", std::to_string(running.pid())});
  ExpectAllSpans();
}

TEST_F(ProgramSpans, CanBeCompiledOut) {
  EXPECT_EQ(Probe("Span", {Build({"-DCAIRN_NO_SPANS", "-std=c99", "-pedantic", "-D_GNU_SOURCE"})}),
            "0 evaluations\n");
}

TEST_F(ProgramSpans, APauseLeavesOutSamplesWaitsAndMarks) {
  Probe("Wall", {Build(), "pause"});
  const Stacks wall = Folded({"--weight", "wall"});
  EXPECT_GE(wall.Count(";burn"), 80'000);
  EXPECT_EQ(wall.Count("set_up"), 0);
  EXPECT_THAT(FieldsOf("Mark"), testing::IsEmpty());
}

TEST_F(ProgramSpans, AProgramAsksTheFlightRecorderToSave) {
  const Outcome outcome = Cairn({"record", "--keep", "5", "--", Build(), "save"});
  EXPECT_THAT(outcome.err, HasSubstr("the program asked: too slow: saved"));
  EXPECT_THAT(MustCairn({"top", "profile.1.cairn"}), HasSubstr("burn"));
  EXPECT_FALSE(std::filesystem::exists(Path("profile.2.cairn")));
}

}  // namespace
}  // namespace cairn::test
