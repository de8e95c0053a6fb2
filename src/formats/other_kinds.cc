#include "formats/other_kinds.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <deque>

#include "formats/text_input.h"

namespace cairn {
namespace {

struct OtherKind {
  const char* sign;  // Matches at the start.
  std::string_view name;
  std::string_view advice;
};

constexpr std::string_view kByGoPprof =
    "convert it with `go tool pprof -proto PROGRAM FILE > out.pb.gz`, or fetch it without `debug=`";
constexpr std::string_view kByGooglePprof =
    "convert it with `google-pprof --collapsed --no-auto-signal-frm PROGRAM FILE > out.folded`";

// The first that matches counts.
constexpr std::array<OtherKind, 17> kOtherKinds = {{
    {R"(heap profile: *\d+: *\d+ *\[.*@ *heap/)", "a Go heap profile as text", kByGoPprof},
    {R"(heap profile: *\d+: *\d+ *\[)", "a gperftools heap profile", kByGooglePprof},
    {R"([\w./-]+ profile: total \d+\s*(?:\n|$))", "a Go profile as text", kByGoPprof},
    {R"(--- (?:contention|mutex):\s)", "a Go block or mutex profile as text", kByGoPprof},
    {R"(goroutine \d+ [^\n]*\[[^\n]*\]:\s*\n)", "a dump of Go's goroutines",
     "fetch the profile without `debug=`"},
    {R"(go 1\.\d+ trace\x00)", "a Go execution trace",
     "convert it with `go tool trace -pprof=sched FILE > out.pb.gz`"},
    {R"(\x00{8}\x03\x00{15}|\x00{4}\x03\x00{7})", "a gperftools CPU profile", kByGooglePprof},
    {R"(heap_v2/\d)", "a jemalloc heap profile",
     "convert it with `jeprof --collapsed PROGRAM FILE > out.folded`"},
    {R"(--- symbol\s*\nbinary=)", "a profile from `jeprof --raw` or `google-pprof --raw`",
     "convert it with `jeprof --collapsed FILE > out.folded`"},
    {R"(FLR\x00)", "a Java Flight Recorder file",
     "convert it with async-profiler's `jfrconv -o collapsed FILE out.folded`"},
    {R"(v [0-9a-f]{3,6}(?: [0-9a-f]+)?\r?\n[xXI] )", "a heaptrack recording",
     "convert it with `heaptrack_print -f FILE -F out.folded --flamegraph-cost-type peak`"},
    {R"(Nettrace\x14\x00)", "a .NET trace",
     "convert it with `dotnet-trace convert --format Speedscope FILE`"},
    {R"(# callgrind format|version: \d+\s*\ncreator: |(?:desc: .*\n)+cmd: )",
     "the output of one of Valgrind's tools",
     "use `callgrind_annotate`, `cg_annotate` or `ms_print`"},
    {R"(# tracer: )", "ftrace's text", "record the events with `cairn record` or `perf record`"},
    {R"(gmon\x01\x00\x00\x00)", "gprof's gmon.out", "it holds no stacks, so use `gprof`"},
    {R"(\x7fELF)", "a program, a library or a core dump",
     "record a program with `cairn record -- PROGRAM`"},
    {R"(\[\s*\{[^\]]*"ph"\s*:)", "a Chrome trace", "open it in speedscope, and export it"},
}};

}  // namespace

std::string DescribeOtherKind(Bytes start) {
  constexpr size_t kEnoughBytes = 4096;
  static const std::deque<RE2> kSigns = [] {
    std::deque<RE2> signs;
    for (const OtherKind& kind : kOtherKinds) signs.emplace_back(kind.sign, RE2::Latin1);
    return signs;
  }();
  const std::string_view text = Trimmed(AsText(start).substr(0, kEnoughBytes));
  for (size_t index = 0; index < kOtherKinds.size(); ++index) {
    re2::StringPiece rest(text.data(), text.size());
    if (!RE2::Consume(&rest, kSigns[index])) continue;
    return fmt::format("it is {}, which Cairn does not read; {}", kOtherKinds[index].name,
                       kOtherKinds[index].advice);
  }
  return "";
}

}  // namespace cairn
