#include "support/foreign_file.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using OtherKinds = ForeignFile;

TEST_F(OtherKinds, AreNamedWithTheirConverters) {
  for (const auto& [start, name, command] : std::vector<std::array<std::string, 3>>{
           {"heap profile:      1:     64 [     2:    128] @ heapprofile\n", "gperftools heap",
            "google-pprof"},
           {Packed(0L, 3L, 0L, 10000L, 0L), "gperftools CPU", "google-pprof"},
           {"heap_v2/524288\n  t*: 1: 64 [0: 0]\n", "jemalloc", "jeprof"},
           {Packed("FLR", 0x01000200), "Flight Recorder", "jfrconv"},
           {"Nettrace" + Packed(20) + "!FastSerialization.1", ".NET", "dotnet-trace"},
           {"# callgrind format\nversion: 1\n", "Valgrind", "callgrind_annotate"},
           {"# tracer: nop\n  sh-12 [000] d..2. 5.000100: sched_switch: a\n", "ftrace",
            "perf record"},
           {R"({"traceEvents": []})", "Chrome trace", "speedscope"},
           {R"([{"name": "a", "ph": "B", "ts": 1}])", "Chrome trace", "speedscope"},
           {R"({"name": "a package"})", "no Firefox, V8 or speedscope", ""}}) {
    EXPECT_THAT(Complaint(start, 1), AllOf(HasSubstr(name), HasSubstr(command)));
  }
  EXPECT_THAT(Cairn({"info", CairnPath()}).err, HasSubstr("cairn record -- PROGRAM"));
  EXPECT_EQ(FoldedFrom("Nettrace;main 2\nheap_v2;main 1\n").size(), 2);
}

TEST_F(OtherKinds, GoTextProfilesAreRefusedAndTheAdviceWorks) {
  NEEDS_TOOL("go");
  Write("text.go", R"go(package main
import ("os"; "runtime"; "runtime/pprof")
var kept []byte
func main() {
  runtime.MemProfileRate = 1
  kept = make([]byte, 1 << 20)
  runtime.GC()
  for _, profile := range pprof.Profiles() {
    file, _ := os.Create(profile.Name())
    profile.WriteTo(file, 1)
  }
  file, _ := os.Create("dump")
  pprof.Lookup("goroutine").WriteTo(file, 2)
})go");
  Must({"env", "GOCACHE=" + Path("cache"), "go", "build", "text.go"});
  Must({"./text"});
  for (const char* name : {"heap", "allocs", "goroutine", "threadcreate", "block", "mutex"}) {
    EXPECT_THAT(Complaint(Read(name), 1),
                AllOf(HasSubstr("a Go "), HasSubstr("go tool pprof -proto")))
        << name;
  }
  EXPECT_THAT(Complaint(Read("dump"), 1), HasSubstr("goroutines"));
  Write("out.pb.gz", Must({"go", "tool", "pprof", "-proto", "text", "heap"}));
  EXPECT_GE(Stacks(MustCairn({"export", "out.pb.gz", "--weight", "bytes"})).Count("main.main"),
            1 << 20);
}

TEST_F(OtherKinds, HeaptrackIsRefusedAndTheAdviceWorks) {
  NEEDS_TOOL("heaptrack");
  Must({"heaptrack", "-o", "recorded", "ls"});
  const std::string file = Must({"sh", "-c", "printf %s recorded.*"});
  EXPECT_THAT(Complaint(Read(file), 1), HasSubstr("heaptrack_print -f FILE -F out.folded"));
  Must({"heaptrack_print", "-f", file, "-F", "out.folded", "--flamegraph-cost-type", "peak"});
  EXPECT_GT(Json({"top", "out.folded"})["total"], 0);
}

}  // namespace
}  // namespace cairn::test
