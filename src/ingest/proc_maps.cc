#include "ingest/proc_maps.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "binary/process_maps.h"
#include "ingest/mapped_binary.h"

namespace cairn {
namespace {

std::vector<MappedRegion> RegionsOf(uint32_t pid) {
  std::vector<MappedRegion> regions = ReadProcessMaps(pid);
  // The main thread may have exited before the others.
  std::error_code error;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", pid), error), end;
       regions.empty() && task != end; task.increment(error)) {
    regions = ReadProcessMaps(std::stoul(task->path().filename()));
  }
  return regions;
}

bool HoldsCode(const MapRecord& copy, Bytes code) {
  constexpr size_t kProofBytes = 4096;
  std::string memory(std::min(code.size(), kProofBytes), '\0');
  const FileDescriptor file = OpenRegularFile(fmt::format("/proc/{}/mem", copy.pid));
  const auto offset = static_cast<off_t>(copy.range.start.value);
  return pread(file.get(), memory.data(), memory.size(), offset) > 0 &&
         AsText(code).starts_with(memory);
}

// The mapping next to the copy tells where the file was loaded.
std::optional<MapRecord> OriginalBeside(MapRecord neighbour, const MapRecord& copy) {
  neighbour.time = copy.time;
  const FileDescriptor file = OpenMappedBinary(neighbour, neighbour.path);
  if (!file) return std::nullopt;
  const ElfImage image(MappedFile::Private(file), neighbour.path);
  for (const Segment& mapped : image.segments()) {
    const ModuleAddress start = mapped.range.start + (neighbour.offset - mapped.offset) +
                                (copy.range.start - neighbour.range.start);
    const Segment* segment = image.SegmentAt(start);
    if (segment == nullptr || !HoldsCode(copy, image.CodeAt(start))) continue;
    neighbour.range = copy.range;
    neighbour.offset = segment->offset + (start - segment->range.start);
    return neighbour;
  }
  return std::nullopt;
}

}  // namespace

std::vector<ListedMapping> ListMappings(uint32_t pid) {
  std::vector<ListedMapping> mappings;
  for (const auto& [range, offset, executable, device, inode, path] : RegionsOf(pid)) {
    if (path == "[vsyscall]") continue;
    mappings.push_back({{.pid = pid,
                         .range = range,
                         .offset = offset,
                         .path = path.empty() ? "//anon" : path,
                         .device = device,
                         .inode = inode},
                        executable});
  }
  return mappings;
}

std::optional<MapRecord> FindOriginalOfCopy(const MapRecord& copy) {
  constexpr uint64_t kHugePageBytes = 2 << 20;
  if ((copy.range.start.value | copy.range.end.value) % kHugePageBytes != 0) return std::nullopt;
  for (const auto& [record, executable] : ListMappings(copy.pid)) {
    const bool touches =
        record.range.end == copy.range.start || record.range.start == copy.range.end;
    try {
      if (auto original =
              touches && record.inode != 0 ? OriginalBeside(record, copy) : std::nullopt) {
        return original;
      }
    } catch (const Error&) {
      continue;  // That file is no binary.
    }
  }
  return std::nullopt;
}

}  // namespace cairn
