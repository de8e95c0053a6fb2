// The fast walker on this program's own stack, warm, beside libunwind's.
#define UNW_LOCAL_ONLY
#include <benchmark/benchmark.h>
#include <libunwind.h>
#include <unistd.h>

#include <deque>

#include "binary/process_maps.h"
#include "unwind/fast/fast_tables.h"
#include "unwind/fast/fast_walk_state.h"

// NOLINTNEXTLINE(readability-identifier-naming): the C header expects this name.
static int cairn_fast_read(cairn_fast_walk* /*walk*/, __u64 address, __u64* word) {
  *word = *reinterpret_cast<const __u64*>(address);
  return 0;
}

#include "unwind/fast/fast_walker.h"

namespace cairn {
namespace {

constexpr uint32_t kGeneration = 1;
constexpr int kDepth = 100;

const cairn_fast_tables& OwnTables() {
  static cairn_fast_tables tables;
  FastTables writer(tables);
  std::deque<std::unique_ptr<ElfImage>> images;
  std::deque<ModuleRules> rules;
  std::vector<FastTables::MappedModule> mapped;
  for (const MappedRegion& region : ReadProcessMaps(getpid())) {
    if (!region.executable || region.inode == 0) continue;
    const ElfImage& image = *images.emplace_back(ElfImage::Open(region.path));
    ModuleRules& module =
        rules.emplace_back(image, SourceList::Parse("cfi"), [] { return nullptr; });
    const ModuleAddress start = image.AddressOfMapping(region.offset, region.range.size()).value();
    for (uint64_t at = 0; at < region.range.size(); at += kPageBytes)
      writer.PublishCode(module, start + at);
    mapped.push_back({region.range, start, &module});
  }
  writer.PublishSpace(kGeneration, mapped);
  return tables;
}

// Walks from its caller, as the heap shim does. Taking the frame's address gives it a frame record.
[[gnu::noinline]] int WalkWithCairn() {
  static cairn_fast_walk walk;
  static std::array<__u64, CAIRN_FAST_MAX_DEPTH> frames;
  static cairn_fast_context context{&OwnTables(), &walk, frames.data()};
  walk.pc = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  walk.registers[CAIRN_FAST_SP] = reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
  walk.registers[CAIRN_FAST_FP] = *static_cast<const uint64_t*>(__builtin_frame_address(0));
  walk.unknown = ~(1U << CAIRN_FAST_SP | 1U << CAIRN_FAST_FP);
  const cairn_fast_result result = cairn_fast_walk_stack(&context, kGeneration, frames.size());
  return result == CAIRN_FAST_WHOLE ? static_cast<int>(walk.depth) : 0;
}

[[gnu::noinline]] int WalkWithLibunwind() {
  static std::array<void*, CAIRN_FAST_MAX_DEPTH> frames;
  return unw_backtrace(frames.data(), frames.size());
}

template <int kLevels>
[[gnu::noinline]] void Walk(benchmark::State& state, int (*walk)()) {
  if constexpr (kLevels > 0) {
    Walk<kLevels - 1>(state, walk);
  } else {
    const int frames = walk();
    if (frames < kDepth) state.SkipWithError("the walk did not reach the root");
    while (state.KeepRunning()) benchmark::DoNotOptimize(walk());
    state.counters["frames"] = frames;
  }
  benchmark::ClobberMemory();
}

}  // namespace
}  // namespace cairn

int main(int argc, char** argv) {
  benchmark::RegisterBenchmark("cairn", cairn::Walk<cairn::kDepth>, cairn::WalkWithCairn);
  benchmark::RegisterBenchmark("libunwind", cairn::Walk<cairn::kDepth>, cairn::WalkWithLibunwind);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
