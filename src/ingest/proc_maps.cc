#include "ingest/proc_maps.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "ingest/mapped_binary.h"

namespace cairn {
namespace {

uint64_t Hex(absl::string_view text) {
  uint64_t number = 0;
  return absl::SimpleHexAtoi(text, &number) ? number : 0;
}

std::optional<ListedMapping> ParseMapping(absl::string_view line, uint32_t pid) {
  enum Column : uint8_t { kRange, kPermissions, kOffset, kDevice, kInode, kPath };
  const std::vector<absl::string_view> columns = absl::StrSplit(line, absl::MaxSplits(' ', kPath));
  if (columns.size() < kPath) return std::nullopt;
  const std::pair<std::string, std::string> range = absl::StrSplit(columns[kRange], '-');
  const std::pair<std::string, std::string> device = absl::StrSplit(columns[kDevice], ':');
  MapRecord map{.pid = pid,
                .range = {ProcessAddress(Hex(range.first)), ProcessAddress(Hex(range.second))},
                .offset = FileOffset(Hex(columns[kOffset])),
                .device = Hex(device.first) | Hex(device.second) << 32};
  if (columns.size() > kPath) {
    map.path = std::string(absl::StripLeadingAsciiWhitespace(columns[kPath]));
  }
  if (map.path.empty()) map.path = "//anon";
  if (map.path == "[vsyscall]" || !absl::SimpleAtoi(columns[kInode], &map.inode)) {
    return std::nullopt;
  }
  return ListedMapping{map, columns[kPermissions].find('x') != absl::string_view::npos};
}

std::string ReadMaps(uint32_t pid) {
  const std::filesystem::path folder = fmt::format("/proc/{}", pid);
  std::string maps = ReadFile(folder / "maps").value_or("");
  // The main thread may have exited before the others.
  std::error_code error;
  for (std::filesystem::directory_iterator task(folder / "task", error), end;
       maps.empty() && task != end; task.increment(error)) {
    maps = ReadFile(task->path() / "maps").value_or("");
  }
  return maps;
}

bool HoldsCode(const MapRecord& copy, Bytes code) {
  constexpr size_t kComparedBytes = 4096;
  std::string memory(std::min(code.size(), kComparedBytes), '\0');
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
  for (const absl::string_view line : absl::StrSplit(ReadMaps(pid), '\n')) {
    if (auto mapping = ParseMapping(line, pid)) mappings.push_back(*std::move(mapping));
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
