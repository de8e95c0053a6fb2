#include "machine/processes.h"

namespace cairn {

ModuleIdentity MapRecord::Identity() const {
  constexpr std::string_view kDeletedMark = " (deleted)";
  return {path == kVdsoPath ? ModuleKind::kVdso : ModuleKind::kFile,
          path.substr(0, path.size() - (path.ends_with(kDeletedMark) ? kDeletedMark.size() : 0)),
          build_id};
}

std::vector<MapRecord> ReadMappings(uint32_t pid, Processes& processes) {
  std::vector<MapRecord> records;
  for (const auto& [record, executable] : processes.ListMappings(pid)) {
    // Of a PE file under Wine, only the headers may be mapped from the file.
    if (executable || (record.offset.value == 0 && HasWindowsName(record.path)))
      records.push_back(record);
  }
  return records;
}

}  // namespace cairn
