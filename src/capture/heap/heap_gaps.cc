#include "capture/heap/heap_gaps.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "binary/elf_symbols.h"
#include "shim/runtimes.h"

namespace cairn {
namespace {

std::string DescribeRuntime(std::string_view name) {
  const auto* runtime = std::ranges::find(heap::kRuntimes, name, &heap::Runtime::name);
  if (runtime == std::end(heap::kRuntimes)) return "";
  return fmt::format(
      "{} keeps objects in a heap of its own, which is not traced: at most the regions that it "
      "takes are seen; {}",
      name,
      runtime->switch_to_malloc != nullptr
          ? fmt::format("with {} it uses malloc{}", runtime->switch_to_malloc, runtime->exception)
          : "its own heap profiler shows the objects");
}

}  // namespace

std::string DescribeGap(heap::Gap gap, std::string_view subject) {
  using enum heap::Gap;
  const auto with_subject = [&](std::string_view text) {
    return fmt::format("{} {}", Printable(subject), text);
  };
  switch (gap) {
    case kRefusedBySeccomp:
      return with_subject(
          "has a seccomp filter that forbids system calls which tracing needs, so some or all of "
          "its allocations and releases are not seen; --heap -p makes no such calls");
    case kUnknownSeccomp:
      return with_subject(
          "started under a seccomp filter that Cairn did not see being set, and went untraced, "
          "since tracing might have killed it; --heap -p does not");
    case kStrictSeccomp:
      return with_subject(
          "put a thread into seccomp's strict mode, after which that thread's allocations and "
          "releases are not seen");
    case kNoRoom:
      return with_subject(
          "ran out of the addresses or the threads that tracing has room for, so some or all of "
          "its allocations and releases are not seen; see ulimit -v and -f");
    case kClearedPreload:
      return with_subject(
          "took Cairn's library out of LD_PRELOAD and then called system or popen, so the programs "
          "that those started are not seen");
    case kPreloadedAhead:
      return with_subject(
          "is ahead of Cairn's library in LD_PRELOAD, so what libraries allocate as the program "
          "starts is not seen");
    case kNotRedirected:
      return with_subject(
          "could not be changed to call Cairn's library, so some allocations and releases may go "
          "around it, and show as false leaks");
    case kUnknownCall:
      return with_subject(
          "was called, whose blocks Cairn cannot tell: what it releases shows as outstanding, and "
          "what it allocates may be missing");
    case kRuntime: return DescribeRuntime(subject);
    default: return "";
  }
}

bool IsGo(const ElfImage& image) { return image.FindSection(".go.buildinfo") != nullptr; }

std::vector<std::string> DescribeRuntimes(const ElfImage& image) {
  if (IsGo(image)) return {DescribeRuntime(heap::kGo.name)};
  std::vector<std::string> texts;
  const std::vector<ElfSymbol> symbols = ReadCodeSymbols(image, SHT_DYNSYM);
  for (const heap::Runtime& runtime : heap::kRuntimes) {
    if (std::ranges::count(symbols, std::string_view(runtime.symbol), &ElfSymbol::name) > 0)
      texts.push_back(DescribeRuntime(runtime.name));
  }
  return texts;
}

}  // namespace cairn
