#include "machine/binaries/kernel_binary.h"

#include "base/file_descriptor.h"
#include "symbols/kernel_namer.h"

namespace cairn {
namespace {

class KernelBinary : public Binary {
 public:
  using Binary::Binary;

 private:
  bool IsRunning() const { return identity().build_id == BootId(); }

  std::unique_ptr<Namer> OpenNamer() override {
    if (!IsRunning()) return nullptr;
    std::string kallsyms = ReadFile("/proc/kallsyms").value_or("");
    // Hidden addresses are all zeros, and real ones start with ones.
    hidden_ = kallsyms.find("\nff") == std::string::npos;
    return std::make_unique<KernelNamer>(std::move(kallsyms));
  }

  std::string NamingAdvice() override {
    if (!IsRunning()) return "the kernel that was recorded is not the one that is running";
    return hidden_ ? "the kernel hides its addresses; record as root, with kernel.kptr_restrict at "
                     "1 or less"
                   : "some code, such as a BPF program or a module, was unloaded before it could "
                     "be named";
  }

  bool hidden_ = false;
};

}  // namespace

std::unique_ptr<Binary> MakeKernelBinary(ModuleIdentity identity) {
  return std::make_unique<KernelBinary>(std::move(identity));
}

}  // namespace cairn
