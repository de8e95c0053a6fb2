#pragma once

#include "machine/processes.h"
#include "symbols/debug_files.h"

namespace cairn {

// The processes of a file that another tool recorded. Only their binaries are left, and those are
// looked for by identity. It has no state, so any thread may use it.
class ReplayedProcesses : public Processes {
 public:
  explicit ReplayedProcesses(SearchPaths paths) : paths_(std::move(paths)) {}

  bool are_live() const override { return false; }
  std::optional<Nanoseconds> EndedBy(uint32_t /*pid*/) const override { return std::nullopt; }
  OpenedFile OpenMappedFile(const MapRecord& record) override;
  std::unique_ptr<ProcessMemory> OpenMemory(uint32_t /*pid*/) override { return nullptr; }
  std::vector<ListedMapping> ListMappings(uint32_t /*pid*/) override { return {}; }
  std::unique_ptr<JitFiles> OpenJitFiles(uint32_t pid) override;

 private:
  const SearchPaths paths_;
};

}  // namespace cairn
