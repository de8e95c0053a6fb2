#include "audit/check.h"

#include "audit/elf_check.h"
#include "base/error.h"

namespace cairn {

std::unique_ptr<BinaryCheck> BinaryCheck::Open(const std::string& path, const SearchPaths& paths) {
  return CheckElf(OpenCheckableElf(path), paths);
}

std::unique_ptr<BinaryCheck> BinaryCheck::Find(const ModuleIdentity& identity,
                                               const SearchPaths& paths) {
  std::unique_ptr<ElfImage> image = FindBinary(identity, paths);
  if (!image || ArchitectureOf(image->machine()) == nullptr) return nullptr;
  return CheckElf(std::move(image), paths);
}

}  // namespace cairn
