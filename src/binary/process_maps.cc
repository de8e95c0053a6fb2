#include "binary/process_maps.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <fstream>

namespace cairn {
namespace {

std::pair<uint64_t, uint64_t> HexPair(const std::string& text, char separator) {
  const std::pair<std::string, std::string> halves = absl::StrSplit(text, separator);
  return {std::strtoull(halves.first.c_str(), nullptr, 16),
          std::strtoull(halves.second.c_str(), nullptr, 16)};
}

}  // namespace

std::vector<MappedRegion> ReadProcessMaps(uint32_t task, ProcessAddress limit) {
  enum Column : uint8_t { kRange, kPermissions, kOffset, kDevice, kInode, kPath };
  std::vector<MappedRegion> regions;
  // The kernel writes only as many lines as are read.
  std::ifstream file(fmt::format("/proc/{}/maps", task));
  for (std::string line; std::getline(file, line);) {
    std::vector<std::string> columns = absl::StrSplit(line, absl::MaxSplits(' ', kPath));
    if (columns.size() < kPath) continue;
    columns.resize(kPath + 1);
    absl::StripLeadingAsciiWhitespace(&columns[kPath]);
    const auto [start, end] = HexPair(columns[kRange], '-');
    if (start >= limit.value) break;
    const auto [major, minor] = HexPair(columns[kDevice], ':');
    regions.push_back({{ProcessAddress(start), ProcessAddress(end)},
                       FileOffset(std::strtoull(columns[kOffset].c_str(), nullptr, 16)),
                       columns[kPermissions].find('x') != std::string::npos,
                       major | minor << 32,
                       std::strtoull(columns[kInode].c_str(), nullptr, 10),
                       std::move(columns[kPath])});
  }
  return regions;
}

}  // namespace cairn
