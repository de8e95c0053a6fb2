#pragma once

#include "machine/binaries/binary.h"

namespace cairn {

// Linux. It has names only while the boot that the identity names is running.
std::unique_ptr<Binary> MakeKernelBinary(ModuleIdentity identity);

}  // namespace cairn
