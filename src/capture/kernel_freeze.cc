#include "capture/kernel_freeze.h"

#include <bpf/btf.h>
#include <gelf.h>
#include <linux/version.h>

#include <memory>

#include "binary/elf_image.h"

namespace cairn {
namespace {

bool HasHardenedUserCopies() {
  const std::unique_ptr<btf, void (*)(btf*)> types(btf__load_vmlinux_btf(), btf__free);
  return types && btf__find_by_name_kind(types.get(), "__check_object_size", BTF_KIND_FUNC) > 0;
}

}  // namespace

bool HasUserReadDeadlock(uint32_t version) {
  return (version >= KERNEL_VERSION(5, 19, 0) && version < KERNEL_VERSION(6, 1, 36)) ||
         (version >= KERNEL_VERSION(6, 2, 0) && version < KERNEL_VERSION(6, 3, 10));
}

uint32_t RunningKernelVersion() {
  const std::unique_ptr<ElfImage> vdso = ElfImage::OwnVdso();
  if (!vdso) return 0;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(vdso->elf(), section)) != nullptr;) {
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Nhdr note;
    size_t name = 0;
    size_t value = 0;
    for (size_t at = 0; (at = gelf_getnote(data, at, &note, &name, &value)) != 0;) {
      const Bytes bytes(static_cast<const uint8_t*>(data->d_buf), data->d_size);
      if (note.n_type == 0 && AsText(bytes.subspan(name)).starts_with("Linux"))
        return ByteReader(bytes.subspan(value), "the kernel's version").Read<uint32_t>();
    }
  }
  return 0;
}

bool RunningKernelMayFreeze() {
  return HasUserReadDeadlock(RunningKernelVersion()) && HasHardenedUserCopies();
}

}  // namespace cairn
