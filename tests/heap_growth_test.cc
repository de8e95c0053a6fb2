#include "base/file_descriptor.h"
#include "support/heap.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class LeakyCache : public HeapRecording {
 protected:
  void SetUp() override { ASSERT_EQ(Trace({Compile({"leaky_cache.c"}, {"-g"})}).status, 0); }

  static int LineWith(const std::string& text) {
    const std::string source = ReadFile(SourcePath("tests/programs/leaky_cache.c")).value();
    return 1 + static_cast<int>(std::ranges::count(source.substr(0, source.find(text)), '\n'));
  }
  std::map<std::string, int64_t> ByCaller(const Words& flags) const {
    std::map<std::string, int64_t> totals;
    for (const nlohmann::json report = Json(Words{"top"} + flags);
         const auto& row : report["functions"])
      totals[row["function"]] = row["total"];
    return totals;
  }
};

TEST_F(LeakyCache, TheLeakComesFirstWithItsLine) {
  const nlohmann::json report = Figures().report;
  ASSERT_EQ(report["growing"].size(), 1);
  EXPECT_EQ(report["growing"][0]["line"], LineWith("The leak."));
  EXPECT_EQ(report["growing"][0]["outstanding"]["bytes"], 24 * 20000);
  EXPECT_EQ(report["sites"][0]["function"], "serve");
  EXPECT_EQ(report["sites"][0]["line"], LineWith("The cache."));
  const std::string text = MustCairn({"heap"});
  EXPECT_LT(text.find("leaky_cache.c:" + std::to_string(LineWith("The leak."))),
            text.find("leaky_cache.c:" + std::to_string(LineWith("The cache."))));
  EXPECT_GE(report["resident"]["anonymous_last_bytes"], 30 << 20);
  EXPECT_THAT(text, HasSubstr("Resident memory peaked at"));
}

TEST_F(LeakyCache, WithoutDebugInfoTwoCallsStillStayApart) {
  ASSERT_EQ(Trace({Compile({"leaky_cache.c"})}).status, 0);
  const nlohmann::json growing = Figures().report["growing"];
  ASSERT_EQ(growing.size(), 1);
  EXPECT_THAT(growing[0]["place"].get<std::string>(), testing::StartsWith("program+0x"));
}

TEST_F(LeakyCache, GrowthIsTheDifferenceOfWhatIsOutstanding) {
  const HeapFigures figures = Figures();
  const std::string from = figures.report["peak_s"].dump();
  auto before = ByCaller({"--weight", "outstanding", "--to", from});
  auto after = ByCaller({"--weight", "outstanding"});
  auto growth = ByCaller({"--weight", "growth", "--from", from});
  for (const char* function : {"serve", "load", "main"})
    EXPECT_EQ(growth[function], after[function] - before[function]);
  EXPECT_EQ(growth["load"], -500'000);
  EXPECT_THAT(MustCairn({"export", "--weight", "growth", "--from", from}),
              HasSubstr("load;malloc -500000\n"));
  EXPECT_THAT(MustCairn({"tree", "--weight", "growth", "--from", from}),
              testing::ContainsRegex("-500,000[^\n]*load"));
  EXPECT_THAT(
      MustCairn({"top", "--weight", "growth", "--from", from}),
      testing::AllOf(testing::ContainsRegex("-500,000[^\n]*load"), testing::Not(HasSubstr("%"))));
  EXPECT_THAT(Cairn({"export", "--weight", "growth", "--from", from, "-o", "a.svg"}).err,
              HasSubstr("can be negative"));

  auto peak = ByCaller({"--weight", "peak"});
  EXPECT_EQ(peak["spike"], 40'000'000);
  EXPECT_EQ(Json({"top", "--weight", "peak"})["total"], figures.Total("peak").first);
}

TEST_F(LeakyCache, TheTimelineKeepsAPeakOfAMoment) {
  const nlohmann::json timeline = Json({"timeline", "--bins", "10", "--weight", "peak"});
  std::vector<uint64_t> bins = timeline["processes"][0]["bins"];
  std::ranges::sort(bins, std::greater());
  EXPECT_EQ(bins[0], Figures().Total("peak").first);
  EXPECT_EQ(timeline["total"], bins[0]);
  EXPECT_THAT(bins[2], testing::AllOf(testing::Gt(4'000'000), testing::Lt(6'000'000)));
  EXPECT_GE(timeline["resident"]["total"], 30 << 20);
  const nlohmann::json usual = Json({"timeline", "--bins", "10"});
  EXPECT_EQ(usual["total"], Figures().Total("allocated").second);
  EXPECT_EQ(usual["size"], timeline);
  EXPECT_THAT(MustCairn({"timeline"}), HasSubstr("at the heap's peak"));
}

TEST_F(LeakyCache, ALeakAfterAnIdleStartIsPointedTo) {
  Write("late.c", R"(#include <stdlib.h>
#include <unistd.h>
void* volatile kept;
int main(void) {
  kept = malloc(1);
  sleep(2);
  for (int i = 0; i < 50000; i++) {
    kept = malloc(100);
    if (i % 100 == 0) usleep(500);
  }
  kept = 0;
  sleep(1);
  kept = malloc(1);
})");
  Must({"gcc", "-O2", "late.c", "-o", "late"});
  ASSERT_EQ(Trace({"./late"}).status, 0);
  EXPECT_THAT(MustCairn({"heap"}), HasSubstr("there was steady growth at 1 call; see --from 2."));
}

TEST_F(LeakyCache, WrappersAndEndedProcessesAreExplained) {
  EXPECT_THAT(MustCairn({"heap"}), testing::Not(testing::ContainsRegex("--allocator|as it ended")));
  Write("wrapped.c", R"(#include <stdlib.h>
void* volatile kept;
void pool_alloc(int bytes) { kept = malloc(bytes); }
void one(void) { pool_alloc(1000000); }
void two(void) { pool_alloc(2000000); }
int main(void) { one(); two(); pool_alloc(1); })");
  Must({"gcc", "wrapped.c", "-o", "wrapped"});
  ASSERT_EQ(Trace({"sh", "-c", "./wrapped; ./wrapped; true"}).status, 0);
  EXPECT_THAT(MustCairn({"heap"}), testing::AllOf(HasSubstr("--allocator pool_alloc"),
                                                  HasSubstr("each process held as it ended")));
  EXPECT_THAT(MustCairn({"heap", "--allocator", "pool_alloc"}),
              testing::Not(HasSubstr("--allocator pool_alloc")));
}

}  // namespace
}  // namespace cairn::test
