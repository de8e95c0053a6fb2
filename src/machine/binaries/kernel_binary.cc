#include "machine/binaries/kernel_binary.h"

#include "base/file_descriptor.h"
#include "symbols/kernel_namer.h"

namespace cairn {

bool KernelBinary::IsRunning() const { return identity().build_id == BootId(); }

std::shared_ptr<Namer> KernelBinary::OpenNamer() {
  if (!IsRunning()) return nullptr;
  if (std::unique_ptr<Namer> namer = preferred_ ? preferred_() : nullptr) return namer;
  std::string kallsyms = ReadFile("/proc/kallsyms").value_or("");
  // Hidden addresses are all zeros, and real ones start with ones.
  hidden_ = kallsyms.find("\nff") == std::string::npos;
  return std::make_unique<KernelNamer>(std::move(kallsyms));
}

std::string KernelBinary::NamingAdvice() {
  if (!IsRunning()) return "the kernel that was recorded is not the one that is running";
  return hidden_ ? kHiddenAdvice
                 : "some code, such as a BPF program or a module, was unloaded before it could "
                   "be named";
}

}  // namespace cairn
