#pragma once

#include "machine/binaries/binary.h"
#include "machine/processes.h"
#include "symbols/debug_files.h"

namespace cairn {

// The file may be missing; a debug file can still name its frames. MachineOptions describes the
// rest.
std::unique_ptr<Binary> MakeElfBinary(OpenedFile file, ModuleIdentity identity,
                                      const SourceList& sources, SearchPaths paths,
                                      bool symbols_only = false);

}  // namespace cairn
