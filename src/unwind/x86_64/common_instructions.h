#pragma once

#include "base/byte_reader.h"
#include "unwind/instruction.h"

namespace cairn::x86_64 {

// Decodes the few dozen instructions that make up nine tenths of compiled code, exactly as
// DecodeAny does, but several times sooner. Returns false for any other. The instruction starts
// empty, with the start of its range set.
bool DecodeCommon(Bytes code, Instruction& instruction);

}  // namespace cairn::x86_64
