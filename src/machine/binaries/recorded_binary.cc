#include "machine/binaries/recorded_binary.h"

#include "machine/binaries/elf_binary.h"
#include "machine/binaries/kernel_binary.h"
#include "machine/binaries/pe_binary.h"
#include "symbols/windows/pe_files.h"

namespace cairn {

std::unique_ptr<Binary> FindRecordedBinary(const ModuleIdentity& identity,
                                           const std::string& pdb_name, const SearchPaths& paths) {
  if (identity.kind == ModuleKind::kFile || identity.kind == ModuleKind::kKernel) {
    const bool is_of_windows = HasWindowsName(identity.path) || !pdb_name.empty();
    std::unique_ptr<PeImage> image = FindPeBinary(identity, is_of_windows ? paths : SearchPaths());
    if (image || is_of_windows)
      return MakePeBinary(std::move(image), identity, pdb_name, SourceList::Auto(), paths);
  }
  switch (identity.kind) {
    case ModuleKind::kFile:
    case ModuleKind::kVdso:
      return MakeElfBinary({.elf = FindBinary(identity, paths)}, identity, SourceList::Auto(),
                           paths);
    case ModuleKind::kKernel: return std::make_unique<KernelBinary>(identity);
    default: return std::make_unique<Binary>(identity);
  }
}

}  // namespace cairn
