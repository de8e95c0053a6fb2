#include <absl/strings/ascii.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <llvm-c/Disassembler.h>
#include <llvm/Config/llvm-config.h>

#include <algorithm>
#include <array>

#include "unwind/aarch64/decoder.h"

namespace cairn::aarch64 {
namespace {

struct Llvm {
  LLVMDisasmContextRef context = nullptr;
  decltype(&LLVMDisasmInstruction) disassemble = nullptr;
};

template <typename Function>
Function* Find(void* library, const std::string& name) {
  return reinterpret_cast<Function*>(dlsym(library, name.c_str()));
}

Llvm Load() {
  void* library = dlopen(fmt::format("libLLVM-{}.so", LLVM_VERSION_MAJOR).c_str(), RTLD_LAZY);
  if (library == nullptr) return {};
  for (const std::string part : {"TargetInfo", "TargetMC", "Disassembler"}) {
    auto* initialize = Find<void()>(library, "LLVMInitializeAArch64" + part);
    if (initialize == nullptr) return {};
    initialize();
  }
  auto* create =
      Find<decltype(LLVMCreateDisasmCPUFeatures)>(library, "LLVMCreateDisasmCPUFeatures");
  return {create("aarch64", "", "+all", nullptr, 0, nullptr, nullptr),
          Find<decltype(LLVMDisasmInstruction)>(library, "LLVMDisasmInstruction")};
}

}  // namespace

std::string Disassemble(Bytes code, ModuleAddress address) {
  static const Llvm kLlvm = Load();
  if (code.size() < kInstructionBytes) return "(bad)";
  auto word = ByteReader(code, "an instruction").Read<uint32_t>();
  std::array<char, 256> buffer{};
  if (kLlvm.context == nullptr ||
      kLlvm.disassemble(kLlvm.context, reinterpret_cast<uint8_t*>(&word), sizeof word,
                        address.value, buffer.data(), buffer.size()) == 0) {
    return fmt::format(".inst {:#010x}", word);
  }
  std::string text(absl::StripAsciiWhitespace(buffer.data()));
  std::ranges::replace(text, '\t', ' ');
  return text;
}

}  // namespace cairn::aarch64
