#include "capture/kernel_freeze.h"

#include <bpf/btf.h>
#include <elf.h>
#include <linux/version.h>
#include <sys/auxv.h>

#include <cstring>
#include <memory>
#include <span>

namespace cairn {
namespace {

// Debian and Ubuntu report 6.1.0 or the like to uname, whatever fixes they have taken. A note in
// the vDSO has the true version. Zero if there is none.
uint32_t RunningKernelVersion() {
  struct VersionNote {
    Elf64_Nhdr header;
    char name[8];
    uint32_t version;
  };
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
  const auto* image = reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR));
  if (image == nullptr) return 0;
  const auto* file = reinterpret_cast<const Elf64_Ehdr*>(image);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(image + file->e_phoff);
  for (const Elf64_Phdr& segment : std::span(segments, file->e_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    for (size_t at = 0; at + sizeof(VersionNote) <= segment.p_filesz; at += sizeof(uint32_t)) {
      VersionNote note{};
      std::memcpy(&note, image + segment.p_offset + at, sizeof note);
      if (note.header.n_type == 0 && note.header.n_descsz == sizeof note.version &&
          std::strncmp(note.name, "Linux", sizeof note.name) == 0) {
        return note.version;
      }
    }
  }
  return 0;
}

bool HasHardenedUserCopies() {
  const std::unique_ptr<btf, void (*)(btf*)> types(btf__load_vmlinux_btf(), btf__free);
  return types && btf__find_by_name_kind(types.get(), "__check_object_size", BTF_KIND_FUNC) > 0;
}

}  // namespace

bool HasUserReadDeadlock(uint32_t version) {
  return (version >= KERNEL_VERSION(5, 19, 0) && version < KERNEL_VERSION(6, 1, 36)) ||
         (version >= KERNEL_VERSION(6, 2, 0) && version < KERNEL_VERSION(6, 3, 10));
}

bool RunningKernelMayFreeze() {
  return HasUserReadDeadlock(RunningKernelVersion()) && HasHardenedUserCopies();
}

}  // namespace cairn
