// The heap is right, or Cairn says what it cannot see.
#include <fmt/format.h>

#include <filesystem>
#include <set>
#include <sstream>

#include "support/heap.h"

namespace cairn::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

class BypassedHeap : public HeapRecording, public testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Shim, BypassedHeap, testing::Values("deep", "lazy", "dlmopen"),
                         [](const auto& parameter) { return parameter.param; });

TEST_P(BypassedHeap, LibraryThatFindsMallocItselfIsSeen) {
  const std::string plugin = Compile({"heap_bypass.c"}, {"-shared", "-fPIC", "-DPLUGIN"}, "plugin");
  const Outcome outcome = Trace({Compile({"heap_bypass.c"}, {"-Wl,-z,now"}), GetParam(), plugin});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_NOTHING_LOST(outcome);
  const HeapFigures figures = Figures();
  EXPECT_EQ(figures.Of("plugin_make", "outstanding"), Amount(30 * 50, 30));
  EXPECT_EQ(figures.Of("plugin_start", "outstanding"), Amount(3 * 7, 3));
  EXPECT_EQ(figures.Of("plugin_copy", "outstanding"), Amount(3 * 5, 3));
  EXPECT_EQ(figures.Of("make_by", "outstanding"), Amount(4 * 11, 4));
  EXPECT_EQ(figures.Of("host_make", "outstanding"), Amount(0, 0));
  EXPECT_THAT(figures.Gaps(), IsEmpty());
  EXPECT_TRUE(AllMatch(Folded().Physical(), "^_start;"));
}

class HeapCoverage : public HeapRecording {
 protected:
  void ExpectAllocatorSeen(const Words& command) const {
    SCOPED_TRACE(testing::PrintToString(command));
    const Outcome outcome = Trace(command);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_NOTHING_LOST(outcome);
    const HeapFigures figures = Figures();
    EXPECT_EQ(figures.Of("keep", "outstanding"), Amount(1000, 4));
    EXPECT_EQ(figures.Of("pass", "allocated"), Amount(3 * 64, 3));
    EXPECT_EQ(figures.Of("pass", "outstanding"), Amount(0, 0));
  }
  std::string WithJemalloc() const {
    return Compile({"heap_allocators.c"}, {"-DJEMALLOC", "-l:libjemalloc.so.2"});
  }
};

TEST_F(HeapCoverage, AllocatorsOwnFunctionsAreSeen) {
  const bool has_third = Must({"gcc", "-print-file-name=libmimalloc.so.3"}).starts_with('/');
  const std::string mimalloc = has_third ? "libmimalloc.so.3" : "libmimalloc.so.2";
  for (const std::string binding : {"-Wl,-z,lazy", "-Wl,-z,now"}) {
    for (const Words& allocator : {Words{"-DJEMALLOC", "-l:libjemalloc.so.2"},
                                   Words{"-DTCMALLOC", "-l:libtcmalloc_minimal.so.4"},
                                   Words{"-DMIMALLOC", "-l:" + mimalloc}}) {
      ExpectAllocatorSeen(
          {Compile({"heap_allocators.c"}, allocator + Words{binding}, allocator[0].substr(2))});
    }
  }
  EXPECT_THAT(Figures().Gaps(), testing::ElementsAre(HasSubstr("mi_heap_destroy was called")));
}

TEST_F(HeapCoverage, AnAllocatorThatThrowsHidesNothing) {
  const std::string library =
      Compile({"heap_throwing.cpp"}, {"-shared", "-fPIC", "-DLIBRARY"}, "allocator.so");
  EXPECT_EQ(Trace({Compile({"heap_throwing.cpp"}, {library})}).status, 0);
  EXPECT_EQ(Figures().Of("leak", "outstanding"), Amount(100'000, 100));
  EXPECT_EQ(Figures().Of("keep", "outstanding"), Amount(77, 1));
}

TEST_F(HeapCoverage, ALibraryThatBindsDeeplyCannotHideAFilterOrAChild) {
  const std::string plugin =
      Compile({"heap_deep_plugin.c"}, {"-shared", "-fPIC", "-DPLUGIN"}, "plugin");
  const Outcome outcome =
      Trace({Compile({"heap_deep_plugin.c"}), plugin, Compile({"heap.c"}, {}, "child")});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(Figures().Of("leak", "outstanding"), Amount(100'000, 100));
}

TEST_F(HeapCoverage, AllocatorLinkedInBesideMallocIsProbed) {
  const std::string program = Compile({"heap_allocators.c"});
  EXPECT_THAT(Trace({"env", program}).err, HasSubstr("has an allocator linked in"));
  NEEDS_BPF();
  ExpectAllocatorSeen({program});
}

TEST_F(HeapCoverage, AllocatorPreloadedAheadIsSeen) {
  const std::string ahead = "LD_PRELOAD=libjemalloc.so.2:$LD_PRELOAD ";
  ExpectAllocatorSeen({"sh", "-c", ahead + WithJemalloc()});
  EXPECT_THAT(Figures().Gaps(), IsEmpty());
  // A static program does not put the shim first again.
  const std::string launcher = Compile({"heap_confined.c"}, {"-static", "-DSTATIC"}, "launcher");
  ExpectAllocatorSeen({"sh", "-c", launcher + " preload libjemalloc.so.2 exec " + WithJemalloc()});
  EXPECT_THAT(Figures().Gaps(), Contains(HasSubstr("libjemalloc.so.2 is ahead of")));
}

TEST_F(HeapCoverage, NewLibraryDoesNotCostAReadingOfAllMappings) {
  constexpr uint64_t kLibraries = 100;
  const std::string plugin = Compile({"heap_plugin.c"}, {"-shared", "-fPIC"}, "plugin");
  Words command = {Compile({"heap_libraries.c"})};
  for (uint64_t index = 0; index < kLibraries; ++index) {
    command.push_back(fmt::format("{}{}", plugin, index));
    std::filesystem::copy(plugin, command.back());
  }
  const Outcome outcome = Trace(command);
  ASSERT_EQ(outcome.status, 0);
  uint64_t list_bytes = 0;
  uint64_t read_bytes = 0;
  std::istringstream(outcome.out) >> list_bytes >> read_bytes;
  EXPECT_LT(read_bytes, list_bytes * kLibraries / 2);
  EXPECT_EQ(Folded().Physical().Count("^_start;.*;main;run;NAME;malloc$"), kLibraries);
}

TEST_F(HeapCoverage, GoHasNoFalsePeakAndItsOwnHeapIsNamed) {
  NEEDS_TOOL("go");
  const auto is_about_go = testing::ElementsAre(HasSubstr("Go keeps objects in a heap of its own"));
  for (const std::string cgo : {"CGO_ENABLED=0", "CGO_ENABLED=1"}) {
    Must({"env", cgo, "go", "build", "-o", "program", SourcePath("tests/programs/go/keeps.go")});
    for (const Words& command : {Words{"./program"}, Words{"env", "./program"}}) {
      EXPECT_EQ(Trace(command).status, 0);
      EXPECT_THAT(Figures().Gaps(), is_about_go) << cgo;
    }
  }
  EXPECT_THAT(Figures().Total("peak").first,
              testing::AllOf(testing::Ge(32 << 20), testing::Le(128 << 20)));
}

TEST_F(HeapCoverage, InterpretersOwnHeapIsNamedUnlessItIsOff) {
  SKIP_UNLESS(access("/usr/bin/python3", X_OK) == 0, "/usr/bin/python3");
  const Words python = {"/usr/bin/python3", "-S", "-c", ""};
  EXPECT_THAT(Trace(python).err, HasSubstr("with PYTHONMALLOC=malloc it uses malloc"));
  Trace(Words{"env", "PYTHONMALLOC=malloc"} + python);
  EXPECT_THAT(Figures().Gaps(), IsEmpty());
}

TEST_F(HeapCoverage, BlamePassesThroughRustsLibrary) {
  NEEDS_TOOL("rustc");
  for (const Words& flags : {Words{}, Words{"-Csymbol-mangling-version=v0"},
                             Words{"-Csymbol-mangling-version=v0", "-O", "-g"}}) {
    Must(Words{"rustc", "--edition=2021", "-o", "program",
               SourcePath("tests/programs/heap_blame.rs")} +
         flags);
    Trace({"./program"});
    std::set<std::string> blamed;
    const HeapFigures figures = Figures({"--focus", "heap_blame::work"});
    for (const nlohmann::json& function : figures.report["functions"]) {
      const std::string name = function["function"];
      blamed.insert(name.substr(0, name.find("::{")));
    }
    EXPECT_THAT(blamed,
                testing::ElementsAre("<heap_blame::Own as core::clone::Clone>::clone",
                                     "<str as heap_blame::Shout>::shout", "heap_blame::work"))
        << testing::PrintToString(flags);
  }
}

}  // namespace
}  // namespace cairn::test
