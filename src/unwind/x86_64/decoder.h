#pragma once

#include <optional>
#include <string>

#include "base/byte_reader.h"
#include "unwind/instruction.h"

namespace cairn::x86_64 {

// The first instruction of `code`, unless the bytes are not one that user code can run.
std::optional<Instruction> Decode(Bytes code, ModuleAddress address);
// The same, but always through Zydis.
std::optional<Instruction> DecodeAny(Bytes code, ModuleAddress address);
// In Intel syntax.
std::string Disassemble(Bytes code, ModuleAddress address);

}  // namespace cairn::x86_64
