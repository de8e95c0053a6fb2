#include "formats/sysprof/names.h"

#include <absl/strings/match.h>

namespace cairn::sysprof {

Names::Names(const Capture& capture)
    : table_(capture.File("__symbols__")), kernel_(capture.File("/proc/kallsyms")) {
  struct Entry {
    uint64_t first;
    uint64_t last;
    uint32_t pid;
    uint32_t name;
    uint64_t unused;
  };
  // An entry of zeros ends the list, and the strings follow.
  for (ByteReader in(AsBytes(table_), "its symbols"); in.remaining() >= sizeof(Entry);) {
    const auto entry = in.Read<Entry>();
    if (entry.first == 0 && entry.last == 0 && entry.pid == 0 && entry.name == 0) break;
    if (entry.name != 0 && entry.name < table_.size()) {
      symbols_[{entry.pid, entry.first}] = {entry.last, entry.name};
    }
  }
}

std::string_view Names::Find(uint32_t pid, uint64_t address) const {
  constexpr size_t kLongestName = 16 << 10;
  auto found = symbols_.upper_bound({pid, address});
  if (found == symbols_.begin()) return {};
  --found;
  if (found->first.first != pid || address > found->second.last) return {};
  const std::string_view name = std::string_view(table_).substr(found->second.name, kLongestName);
  // Sysprof writes "In file PATH" where it found no function.
  return absl::StartsWithIgnoreCase(std::string(name.substr(0, 8)), "in file ")
             ? ""
             : name.substr(0, name.find('\0'));
}

std::string Names::Of(uint32_t pid, uint64_t address, bool in_kernel) {
  std::string_view name = Find(pid, address);
  if (name.empty() && in_kernel) name = Find(0, address);
  if (name.empty() && in_kernel) return kernel_.Name(ModuleAddress(address)).lines[0].function;
  return std::string(name);
}

}  // namespace cairn::sysprof
