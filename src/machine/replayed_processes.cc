#include "machine/replayed_processes.h"

#include "machine/linux/jit_files.h"
#include "symbols/windows/pe_files.h"

namespace cairn {

OpenedFile ReplayedProcesses::OpenMappedFile(const MapRecord& record) {
  const ModuleIdentity identity = record.Identity();
  OpenedFile opened{.elf = FindBinary(identity, paths_)};
  if (!opened.elf && HasWindowsName(identity.path)) opened.pe = FindPeBinary(identity, paths_);
  return opened;
}

std::unique_ptr<JitFiles> ReplayedProcesses::OpenJitFiles(uint32_t /*pid*/) { return nullptr; }

}  // namespace cairn
