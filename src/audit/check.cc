#include "audit/check.h"

#include "audit/elf_check.h"
#include "audit/pe_check.h"
#include "base/error.h"
#include "symbols/windows/pe_files.h"

namespace cairn {

std::unique_ptr<BinaryCheck> BinaryCheck::Open(const std::string& path, const SearchPaths& paths) {
  if (const FileDescriptor file = OpenRegularFile(path);
      file && LooksLikePe(MappedFile::Private(file).bytes())) {
    return CheckPe(PeImage::Open(path), paths);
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
