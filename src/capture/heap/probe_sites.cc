#include "capture/heap/probe_sites.h"

#include <elf.h>

#include <bitset>
#include <numeric>

#include "base/error.h"
#include "shim/allocator_table.h"
#include "symbols/debug_files.h"
#include "symbols/demangle.h"

namespace cairn {
namespace {

using heap::Shape;
using Functions = std::map<ModuleAddress, AllocatorSpec>;

constexpr size_t kMaxSites = 4096;

// What cairn/heap.h writes for each mark.
struct [[gnu::packed]] PoolNote {
  Elf64_Nhdr header;
  char owner[8];
  uint64_t address;
};

// By heap::Family.
std::bitset<heap::kFamilies> FamiliesIn(std::span<const ElfSymbol> symbols) {
  std::bitset<heap::kFamilies> families;
  for (size_t family = 0; family < families.size(); ++family) {
    const std::string_view mark = heap::kFamilyMarks[family];
    families[family] = std::ranges::count(symbols, mark, &ElfSymbol::name) > 0;
  }
  return families;
}

constexpr auto kMallocFamily = static_cast<size_t>(heap::Family::kMalloc);

Functions FindStandard(std::span<const ElfSymbol> symbols) {
  Functions functions;
  const auto families = FamiliesIn(symbols);
  absl::flat_hash_map<std::string_view, AllocatorSpec> known;
  for (const auto& [symbol, shape, family, skipped] : heap::kAllocators) {
    if (shape == Shape::kPool || !families[static_cast<size_t>(family)]) continue;
    // A probe does not read the text that a function returns.
    AllocatorSpec& spec =
        known[symbol] = {.function = symbol,
                         .shape = shape == Shape::kStrdup ? Shape::kUnknown : shape,
                         .is_beside_malloc = !families[kMallocFamily]};
    std::iota(spec.order.begin(), spec.order.end() - skipped, skipped);
  }
  for (const ElfSymbol& symbol : symbols) {
    const auto found = known.find(symbol.name);
    if (found != known.end() && symbol.type == STT_FUNC)
      functions.try_emplace(symbol.address, found->second);
  }
  return functions;
}

// The compiler's clones, such as get.part.0, are reached through the function or take other
// arguments.
Functions FindNamed(std::span<const ElfSymbol> symbols, const AllocatorSpec& spec) {
  if (spec.function.starts_with("0x")) {
    return {{ModuleAddress(std::strtoull(spec.function.c_str(), nullptr, 16)), spec}};
  }
  Functions functions;
  for (const ElfSymbol& symbol : symbols) {
    const bool is_clone = symbol.name.find('.') != std::string_view::npos;
    if (symbol.type == STT_FUNC && (symbol.name == spec.function ||
                                    (!is_clone && FunctionName(symbol.name) == spec.function))) {
      functions.try_emplace(symbol.address, spec);
    }
  }
  return functions;
}

}  // namespace

std::optional<std::string_view> WhyShimIsBlind(const ElfImage& program) {
  if (!program.FindProgramHeader(PT_INTERP)) {
    // The dynamic linker can be run as a program, and preloads then too.
    if (program.FindDynamicEntry(DT_SONAME)) return std::nullopt;
    return "is static";
  }
  auto families = FamiliesIn(ReadCodeSymbols(program, SHT_DYNSYM));
  if (families[kMallocFamily]) return "has its own malloc";
  families |= FamiliesIn(ReadCodeSymbols(program, SHT_SYMTAB));
  if (families.reset(kMallocFamily).any()) return "has an allocator linked in";
  return std::nullopt;
}

ProbeSite* ProbeSites::SiteAt(const ElfImage& image, ModuleAddress address) {
  const Segment* segment = image.SegmentAt(address);
  if (segment == nullptr || !segment->executable) return nullptr;
  if (sites_.size() == kMaxSites) Fail("--heap takes at most {} probes", kMaxSites);
  const FileOffset offset = segment->offset + (address - segment->range.start);
  return &sites_.try_emplace({image.path(), offset}, ProbeSite{image.path(), offset}).first->second;
}

size_t ProbeSites::AddFunctions(const ElfImage& image, const AllocatorSpec& spec) {
  if (ArchitectureOf(image.machine()) != &HostArchitecture()) return 0;
  std::vector<ElfSymbol> symbols = ReadCodeSymbols(image, SHT_DYNSYM);
  const std::unique_ptr<ElfImage> debug = FindDebugImage(image, {});
  // The dynamic linker has a malloc of its own, for its first moments, which it does not export.
  if (!spec.function.empty() || !image.FindDynamicEntry(DT_SONAME)) {
    std::ranges::copy(ReadCodeSymbols(debug ? *debug : image, SHT_SYMTAB),
                      std::back_inserter(symbols));
  }
  const Functions functions =
      spec.function.empty() ? FindStandard(symbols) : FindNamed(symbols, spec);
  if (functions.empty()) return 0;
  FunctionExits exits(image);
  size_t added = 0;
  for (const auto& [address, function] : functions) {
    ProbeSite* entry = SiteAt(image, address);
    if (entry == nullptr) continue;
    entry->entry = function;
    ++added;
    if (function.shape == Shape::kFree || function.shape == Shape::kDelete ||
        function.shape == Shape::kUnknown)
      continue;
    for (const auto& [at, exit] : exits.Of(address)) {
      ProbeSite* site = SiteAt(image, at);
      if (site == nullptr) continue;
      site->exit = exit;
      site->ends_posix_memalign |= function.shape == Shape::kPosixMemalign;
    }
  }
  return added;
}

void ProbeSites::AddPools(const ElfImage& image) {
  const Section* section = image.FindSection(".note.cairn.heap");
  if (section == nullptr) return;
  for (ByteReader in(image.Contents(*section), "a note"); in.remaining() >= sizeof(PoolNote);) {
    if (ProbeSite* site = SiteAt(image, ModuleAddress(in.Read<PoolNote>().address))) {
      site->entry = AllocatorSpec{.shape = Shape::kPool};
    }
  }
}

std::vector<ProbeSite> ProbeSites::Take() {
  std::vector<ProbeSite> sites;
  for (auto& [key, site] : std::exchange(sites_, {})) sites.push_back(std::move(site));
  return sites;
}

}  // namespace cairn
