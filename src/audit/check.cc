#include "audit/check.h"

#include <elf.h>

#include "audit/elf_check.h"
#include "audit/pe_check.h"
#include "base/error.h"
#include "symbols/windows/pe_files.h"

namespace cairn {

std::unique_ptr<BinaryCheck> BinaryCheck::Open(const std::string& path, const SearchPaths& paths) {
  if (const FileDescriptor file = OpenRegularFile(path)) {
    const MappedFile content = MappedFile::Private(file);
    if (LooksLikePe(content.bytes())) return CheckPe(PeImage::Open(path), paths);
    if (!AsText(content.bytes()).starts_with(ELFMAG))
      Fail("{} is not an ELF file, nor a PE file", path);
  }
  return CheckElf(OpenCheckableElf(path), paths);
}

std::unique_ptr<BinaryCheck> BinaryCheck::Find(const ModuleIdentity& identity,
                                               const SearchPaths& paths) {
  if (std::unique_ptr<PeImage> image = FindPeBinary(identity, paths)) {
    try {
      return CheckPe(std::move(image), paths);
    } catch (const Error&) {
      return nullptr;
    }
  }
  std::unique_ptr<ElfImage> image = FindBinary(identity, paths);
  if (!image || ArchitectureOf(image->machine()) == nullptr) return nullptr;
  return CheckElf(std::move(image), paths);
}

}  // namespace cairn
