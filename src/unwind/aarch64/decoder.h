#pragma once

#include <optional>
#include <string>

#include "base/byte_reader.h"
#include "unwind/instruction.h"

namespace cairn::aarch64 {

inline constexpr uint64_t kInstructionBytes = 4;

// The first instruction of `code`, unless the bytes are plainly not one that user code can run.
std::optional<Instruction> Decode(Bytes code, ModuleAddress address);
// By LLVM, which is loaded at the first call. Without it, the result is `.inst 0x...`.
std::string Disassemble(Bytes code, ModuleAddress address);

}  // namespace cairn::aarch64
