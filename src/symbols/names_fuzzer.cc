// Perf maps, jitdumps, the kernel's list of symbols, and mangled names.
#include "symbols/demangle.h"
#include "symbols/jit_symbols.h"
#include "symbols/kernel_namer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = cairn::AsText({data, size});
  const cairn::ModuleAddress address(std::strtoull(std::string(text).c_str(), nullptr, 16));
  cairn::JitSymbols::FromPerfMap(text).Find(address, size / 2);
  cairn::JitSymbols::FromJitDump({data, size}).Find(address, size);
  cairn::KernelNamer(std::string(text)).Name(address);
  cairn::FunctionName(text);
  return 0;
}
