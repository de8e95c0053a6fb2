#include "capture/bpf_kernel_namer.h"

#include <bpf/bpf.h>

#include <cstring>

#include "capture/bpf/protocol.h"
#include "symbols/demangle.h"

namespace cairn {
namespace {

class BpfKernelNamer : public Namer {
 public:
  explicit BpfKernelNamer(int program) : program_(program) {}

  // As `name+0x1c/0x40 [module]`, or only the address. Empty on failure.
  std::string Describe(ModuleAddress address) const {
    cairn_name_request request{.address = address.value};
    bpf_test_run_opts run{.sz = sizeof run, .ctx_in = &request, .ctx_size_in = sizeof request};
    if (bpf_prog_test_run_opts(program_, &run) != 0) return "";
    return {request.text, strnlen(request.text, sizeof request.text)};
  }

  AddressNames Name(ModuleAddress address) override {
    const std::string text = Describe(address);
    const size_t plus = text.find("+0x");
    if (plus == std::string::npos || text.find('/', plus) == std::string::npos) return {};
    return {{{FunctionName(text.substr(0, plus))}},
            address - std::strtoull(&text[plus + 1], nullptr, 16)};
  }

 private:
  int program_;
};

}  // namespace

std::unique_ptr<Namer> OpenBpfKernelNamer(const FileDescriptor& program) {
  if (ReadFile("/proc/sys/kernel/kptr_restrict") == "2\n") return nullptr;
  auto namer = std::make_unique<BpfKernelNamer>(program.get());
  return namer->Describe(ModuleAddress(1)).empty() ? nullptr : std::move(namer);
}

}  // namespace cairn
