#include "support/heap.h"

#include <fmt/format.h>

#include <csignal>
#include <filesystem>

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr uint64_t kPage = 64 << 10;

// The same program gives the same answers, however it is traced.
class KnownHeap : public HeapRecording, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "with_samples") {
      NEEDS_PERF_EVENTS();
    } else if (GetParam() != "shim") {
      NEEDS_BPF();
    }
  }

  Outcome TraceScene(const std::string& scene, Words flags = {}) {
    const std::string program =
        Compile({"heap.c"}, GetParam() == "static" ? Words{"-static", "-DSTATIC"} : Words{});
    if (GetParam() == "with_samples") flags = flags + Words{"--stackwalk", "Profile"};
    if (GetParam() != "attached") return Trace({program, scene}, flags);
    return TraceRunning({program, "wait", scene}, flags);
  }
};

INSTANTIATE_TEST_SUITE_P(Heap, KnownHeap,
                         testing::Values("shim", "with_samples", "static", "attached"),
                         [](const auto& parameter) { return parameter.param; });

TEST_P(KnownHeap, BytesAndCountsAreExact) {
  EXPECT_NOTHING_LOST(TraceScene("known"));
  const HeapFigures all = Figures();
  EXPECT_EQ(all.Of("leak", "outstanding"), Amount(100'000, 100));
  EXPECT_EQ(all.Of("fill_cache", "allocated"), Amount(50 * 2048, 50));
  EXPECT_EQ(all.Of("fill_cache", "outstanding"), Amount(0, 0));
  EXPECT_EQ(all.Of("spike", "allocated"), Amount(50'000'000, 1));
  EXPECT_EQ(all.Of("spike", "peak"), Amount(50'000'000, 1));
  EXPECT_EQ(all.Of("spike", "outstanding"), Amount(0, 0));
  EXPECT_EQ(all.Of("map_and_trim", "allocated"), Amount(16 * kPage, 1));
  EXPECT_EQ(all.Of("map_and_trim", "outstanding"), Amount(13 * kPage, 1));
  EXPECT_EQ(all.Of("remap", "outstanding"), Amount(3 * kPage, 1));
  EXPECT_EQ(all.Of("reserve", "allocated"), Amount(0, 0));
  EXPECT_EQ(all.Of("commit", "allocated"), Amount(7 * kPage, 3));
  EXPECT_EQ(all.Of("commit", "outstanding"), Amount(6 * kPage, 3));
  EXPECT_EQ(all.Of("grow", "allocated"), Amount((2 << 20) - 16, 17));
  EXPECT_EQ(all.Of("grow", "outstanding"), Amount(1 << 20, 1));
  EXPECT_EQ(all.Of("align", "allocated"), Amount(1 + 640 + 20 + 4000 + 70, 5));
  EXPECT_EQ(all.Of("align", "outstanding"), Amount(20 + 4000 + 70, 3));
  EXPECT_EQ(all.Of("give", "outstanding"), Amount(10 * 30, 10));
  EXPECT_EQ(all.Of("use_pool", "allocated"), Amount(3 * 100 + 5 * 48, 8));
  EXPECT_EQ(all.In("nodes", "outstanding"), Amount(4 * 48, 4));
  EXPECT_EQ(Figures({"--focus", "/spike|release_gifts/"}).In("mmap", "allocated"), Amount(0, 0));

  // The peak is the spike, which comes just before the cache is emptied.
  const std::string peak = fmt::format("{:.9f}", all.report["peak_s"].get<double>());
  const HeapFigures before = Figures({"--to", peak});
  EXPECT_EQ(before.Of("fill_cache", "outstanding"), Amount(50 * 2048, 50));
  EXPECT_EQ(before.Of("fill_cache", "AIFO"), Amount(50 * 2048, 50));
  EXPECT_EQ(before.Of("give", "AIFI"), Amount(500 * 30, 500));
  const HeapFigures after = Figures({"--from", peak});
  EXPECT_EQ(after.Of("fill_cache", "AOFI"), Amount(50 * 2048, 50));
  EXPECT_EQ(after.Of("leak", "AOFO"), Amount(100'000, 100));
  EXPECT_EQ(after.Of("give", "AOFI"), Amount(0, 0));

  const Stacks bytes = Folded({"--event", "Heap", "--weight", "outstanding"}).Physical();
  EXPECT_EQ(bytes.Count("^_start;.*;main;known;(dive;){1000}malloc$"), 20 * 77)
      << bytes.With("dive").Heaviest();
  EXPECT_EQ(bytes.Count("broken"), 0) << bytes.With("broken").Heaviest();
  EXPECT_EQ(Folded({"--event", "Heap"}).Count(";map_and_trim;"), 1);
  const nlohmann::json callers = Json(
      {"butterfly", "--event", "Heap", "--weight", "bytes", "--function", "malloc"})["callers"];
  EXPECT_EQ(callers[0]["function"], "spike");
  EXPECT_EQ(callers[0]["total"], 50'000'000);
}

TEST_P(KnownHeap, OwnAllocatorIsProbedThroughALongjmp) {
  NEEDS_BPF();
  EXPECT_NOTHING_LOST(TraceScene(
      "slab", {"--allocator", "slab=slab_get(_,size)", "--allocator", "slab=slab_put(_,block)"}));
  EXPECT_EQ(Figures().In("slab", "allocated"), Amount(9 * 40, 9));
  EXPECT_EQ(Figures().Of("fill_slab", "outstanding"), Amount(8 * 40, 8));
}

class HeapTrace : public HeapRecording {
 protected:
  std::string Program() const { return Compile({"heap.c"}); }
  void ExpectEveryNew(const Words& flags) const {
    const Outcome outcome = Trace({Compile({"heap_new.cpp"}, flags)});
    EXPECT_EQ(outcome.out, "caught\n");
    const HeapFigures figures = Figures();
    EXPECT_EQ(figures.Of("every_form", "allocated"), Amount(255, 8));
    EXPECT_EQ(figures.Of("every_form", "outstanding"), Amount(128, 1));
    EXPECT_EQ(figures.Of("after_throw", "outstanding"), Amount(500, 1));
    EXPECT_EQ(figures.Of("fill_vector", "outstanding"), Amount(4024, 2));
  }
};

TEST_F(HeapTrace, EveryNewIsCountedOnceAndBlamedOnItsCaller) { ExpectEveryNew({"-O0"}); }

TEST_F(HeapTrace, ProbesLetExceptionsThrough) {
  NEEDS_BPF();
  ExpectEveryNew({"-O0", "-static"});
}

TEST_F(HeapTrace, ReallocRacesWithOtherThreads) {
  EXPECT_NOTHING_LOST(Trace({Program(), "race", "brief"}));
  const HeapFigures figures = Figures();
  EXPECT_EQ(figures.Of("churn", "allocated"), Amount(80'000 * 7000, 160'000));
  EXPECT_EQ(figures.Of("churn", "outstanding"), Amount(0, 0));
  EXPECT_LE(figures.Of("churn", "peak").first, 4 * 7000);
  EXPECT_EQ(figures.Of("brief", "outstanding"), Amount(200 * 11, 200));
}

TEST_F(HeapTrace, FollowsForkAndAnExecWithoutEnvironment) {
  EXPECT_NOTHING_LOST(Trace({Program(), "family"}));
  const HeapFigures figures = Figures();
  EXPECT_EQ(figures.Of("fill_cache", "outstanding"), Amount(50 * 2048, 50));
  EXPECT_EQ(figures.Of("in_child", "allocated"), Amount(4 * 333, 4));
  EXPECT_EQ(figures.Of("leak", "outstanding"), Amount(100'000, 100));
  EXPECT_TRUE(AllMatch(Folded().Physical(), "^_start;"));
}

TEST_F(HeapTrace, LibrariesThatShareAddressesAndSignalStacks) {
  const auto plugin = [&](const std::string& name, const std::string& frame) {
    return Compile({"heap_plugin.c"}, {"-shared", "-fPIC", "-DNAME=" + name, "-DFRAME=" + frame},
                   name);
  };
  const std::string first = plugin("first", "400");
  EXPECT_NOTHING_LOST(Trace({Program(), first, plugin("other", "900"), first, "signal"}));
  const Stacks stacks = Folded({"--weight", "bytes"}).Physical();
  EXPECT_EQ(stacks.Count(";main;call_plugin;run;first;malloc$"), 60 * 400);
  EXPECT_EQ(stacks.Count(";main;call_plugin;run;other;malloc$"), 30 * 900);
  EXPECT_EQ(stacks.Count(";main;signalled;.*;in_handler;malloc$"), 10 * SIGUSR1);
  EXPECT_GT(stacks.Count(";call_plugin;dlopen;"), 0);
  EXPECT_TRUE(AllMatch(stacks, "^_start;"));
}

TEST_F(HeapTrace, KeepsEverythingUpToACrash) {
  EXPECT_EQ(Trace({Program(), "leak", "crash"}).status, 128 + SIGKILL);
  EXPECT_EQ(Figures().Total("outstanding"), Amount(100'000, 100));
}

TEST_F(HeapTrace, WaitsForAStoppedRecorderAndStaysSmall) {
  Child recorder({CairnPath(), "record", "--heap", "--", Program(), "leak", "wait", "flood"},
                 folder_);
  ASSERT_TRUE(recorder.AwaitOutput("waiting"));
  kill(recorder.pid(), SIGSTOP);
  Write("go", "");
  ASSERT_TRUE(recorder.AwaitOutput("flooding"));
  usleep(300'000);
  EXPECT_THAT(recorder.Out(), Not(HasSubstr("flooded")));
  kill(recorder.pid(), SIGCONT);
  EXPECT_NOTHING_LOST(recorder.Wait());
  EXPECT_EQ(Figures().Of("flood", "AIFI"), Amount(400'000 * 24, 400'000));
  EXPECT_LE(std::filesystem::file_size(Path("profile.cairn")), 800'000 * 8);
}

TEST_F(HeapTrace, ProgramOutlivesTheRecorder) {
  Child recorder({CairnPath(), "record", "--heap", "--", "sh", "-c",
                  "exec $0 leak wait flood shell 2>&1", Program()},
                 folder_);
  ASSERT_TRUE(recorder.AwaitOutput("waiting"));
  kill(recorder.pid(), SIGSTOP);
  Write("go", "");
  ASSERT_TRUE(recorder.AwaitOutput("flooding"));
  kill(recorder.pid(), SIGKILL);
  ASSERT_TRUE(recorder.AwaitOutput("ran"));
  EXPECT_EQ(recorder.Out(), "waiting\nflooding\nflooded\nran\n");
}

TEST_F(HeapTrace, NeedsNeitherPrivilegeNorPerfEventsNorOtherFiles) {
  std::filesystem::copy(CairnPath(), Path("cairn"));
  std::filesystem::permissions(folder_, std::filesystem::perms::all);
  Words prefix = {Compile({"without_perf.c"}, {}, "without_perf")};
  if (geteuid() == 0)
    prefix = prefix + Words{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
  EXPECT_NE(Run(prefix + Words{"./cairn", "record", "--", "true"}).status, 0);
  EXPECT_NOTHING_LOST(Run(prefix + Words{"./cairn", "record", "--heap", "--", Program(), "leak"}));
  EXPECT_EQ(Figures().Total("outstanding"), Amount(100'000, 100));
}

TEST_F(HeapTrace, ProgramsOwnMallocIsProbed) {
  NEEDS_BPF();
  EXPECT_NOTHING_LOST(Trace({Compile({"heap.c", "heap_own_malloc.c"}), "leak", "family"}));
  const HeapFigures figures = Figures();
  EXPECT_EQ(figures.Of("leak", "outstanding"), Amount(200'000, 200));
  EXPECT_EQ(figures.Of("fill_cache", "outstanding"), Amount(50 * 2048, 50));
  EXPECT_EQ(figures.Of("in_child", "allocated"), Amount(4 * 333, 4));
  EXPECT_EQ(figures.In("mmap", "allocated"), Amount(0, 0));
}

TEST_F(HeapTrace, AttachesOnceTheMainThreadHasExited) {
  NEEDS_BPF();
  EXPECT_NOTHING_LOST(TraceRunning({Program(), "leave"}));
  EXPECT_EQ(Figures().Of("leak", "outstanding"), Amount(100'000, 100));
  EXPECT_TRUE(AllMatch(Folded().Physical().With(";leak;"), ";outlive_main;leak;malloc$"));
}

TEST_F(HeapTrace, SaysWhatItCannotSee) {
  const std::string program = Compile({"heap.c"}, {"-static", "-DSTATIC"});
  EXPECT_THAT(Trace({"sh", "-c", "./program leak"}).err, HasSubstr("add --allocator " + program));
  EXPECT_THAT(Trace({"true"}).err, HasSubstr("no allocation was seen"));
  NEEDS_BPF();
  EXPECT_NOTHING_LOST(Trace({"sh", "-c", "./program leak"}, {"--allocator", program}));
  EXPECT_EQ(Figures().Of("leak", "outstanding"), Amount(100'000, 100));
  EXPECT_THAT(Trace({program}, {"--allocator", "nothing(size)"}).err,
              HasSubstr("no function nothing"));
  Must({"strip", program});
  EXPECT_THAT(Trace({program, "leak"}).err, HasSubstr("has no symbol for malloc"));
}

TEST_F(HeapTrace, RefusesNonsense) {
  for (const std::string spec : {"f(", "f()", "f(size,size)", "f(count)", "=f(size)", "(size)",
                                 "f(bytes)", "f(_,_,_,_,_,_,size)", ""}) {
    EXPECT_EQ(Trace({"true"}, {"--allocator", spec}).status, 2) << spec;
  }
  EXPECT_EQ(Cairn({"record", "--allocator", "f(size)", "--", "true"}).status, 2);
  Trace({Program(), "leak"});
  EXPECT_THAT(Cairn({"heap", "--heap", "pool"}).err, HasSubstr("it has: malloc"));
}

}  // namespace
}  // namespace cairn::test
