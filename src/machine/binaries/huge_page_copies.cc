#include "machine/binaries/huge_page_copies.h"

#include <algorithm>

namespace cairn {
namespace {

bool HoldsCode(const ProcessMemory& memory, ProcessAddress address, Bytes code) {
  constexpr size_t kProofBytes = 4096;
  std::vector<uint8_t> bytes(std::min(code.size(), kProofBytes));
  return memory.Read(address, bytes) > 0 && AsText(code).starts_with(AsText(bytes));
}

// The mapping next to the copy tells where the file was loaded.
std::optional<MapRecord> OriginalBeside(MapRecord neighbour, bool is_code, const MapRecord& copy,
                                        Processes& processes) {
  neighbour.time = copy.time;
  const std::unique_ptr<ElfImage> image = processes.OpenMappedFile(neighbour).elf;
  const std::unique_ptr<ProcessMemory> memory = processes.OpenMemory(copy.pid);
  if (!image || !memory) return std::nullopt;
  for (const Segment& mapped : image->segments()) {
    // Segments can share a page of the file, as they do with lld.
    if (mapped.executable != is_code ||
        neighbour.offset + neighbour.range.size() <= mapped.offset ||
        neighbour.offset >= mapped.offset + mapped.range.size()) {
      continue;
    }
    const ModuleAddress start = mapped.range.start + (neighbour.offset - mapped.offset) +
                                (copy.range.start - neighbour.range.start);
    // The code need not start at the start of a page.
    const ModuleRange copied{start, start + copy.range.size()};
    const auto segment = std::ranges::find_if(image->segments(), [&](const Segment& candidate) {
      return candidate.executable && candidate.range.Overlaps(copied);
    });
    if (segment == image->segments().end()) continue;
    const ModuleAddress first = std::max(start, segment->range.start);
    if (!HoldsCode(*memory, copy.range.start + (first - start), image->CodeAt(first))) continue;
    neighbour.range = copy.range;
    neighbour.offset = segment->offset + (start - segment->range.start);
    return neighbour;
  }
  return std::nullopt;
}

}  // namespace

std::optional<MapRecord> FindOriginalOfCopy(const MapRecord& copy, Processes& processes) {
  constexpr uint64_t kHugePageBytes = 2 << 20;
  // A JIT has many mappings, and listing all mappings for each would take too long.
  const bool is_huge = (copy.range.start.value | copy.range.end.value) % kHugePageBytes == 0;
  if (!is_huge && !copy.borders_file) return std::nullopt;
  for (const auto& [record, executable] : processes.ListMappings(copy.pid)) {
    const bool touches =
        record.range.end == copy.range.start || record.range.start == copy.range.end;
    if (!touches || record.inode == 0) continue;
    if (auto original = OriginalBeside(record, executable, copy, processes)) return original;
  }
  return std::nullopt;
}

}  // namespace cairn
