#pragma once

#include "machine/binaries/binary.h"
#include "symbols/debug_files.h"

namespace cairn {

// Looks for the binary of a module that a file lists, to name its frames. `pdb_name` is the one
// that the file gives, if any. The result is never null, but may have no image.
std::unique_ptr<Binary> FindRecordedBinary(const ModuleIdentity& identity,
                                           const std::string& pdb_name, const SearchPaths& paths);

}  // namespace cairn
