#include "capture/heap/probe_sites.h"

#include <elf.h>

#include "base/error.h"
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

bool DefinesMalloc(std::span<const ElfSymbol> symbols) {
  return std::ranges::count(symbols, "malloc", &ElfSymbol::name) > 0;
}

// The operators of a binary without a malloc call another's, and are seen there.
Functions FindStandard(std::span<const ElfSymbol> symbols) {
  Functions functions;
  if (!DefinesMalloc(symbols)) return functions;
  absl::flat_hash_map<std::string_view, Shape> shapes;
  for (const auto& [symbol, shape] : heap::kAllocators) {
    if (shape != Shape::kPool) shapes[symbol] = shape;
  }
  for (const ElfSymbol& symbol : symbols) {
    const auto found = shapes.find(symbol.name);
    if (found == shapes.end() || symbol.type != STT_FUNC) continue;
    functions.try_emplace(symbol.address, AllocatorSpec{.function = std::string(symbol.name),
                                                        .shape = found->second});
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
  if (DefinesMalloc(ReadCodeSymbols(program, SHT_DYNSYM))) return "has its own malloc";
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
    if (function.shape == Shape::kFree || function.shape == Shape::kDelete) continue;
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
