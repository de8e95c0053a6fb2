#pragma once

#include "machine/binaries/binary.h"
#include "machine/processes.h"
#include "symbols/debug_files.h"

namespace cairn {

// The file may be missing; a debug file can still name its frames.
std::unique_ptr<Binary> MakeElfBinary(OpenedFile file, ModuleIdentity identity,
                                      const SourceList& sources, SearchPaths paths);

}  // namespace cairn
