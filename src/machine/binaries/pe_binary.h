#pragma once

#include "binary/pe_image.h"
#include "machine/binaries/binary.h"
#include "symbols/debug_files.h"

namespace cairn {

// The image is null if the binary is missing; then a PDB can still name it. `pdb_name` is the one
// that the recording gives, if any.
std::unique_ptr<Binary> MakePeBinary(std::unique_ptr<PeImage> image, const ModuleIdentity& identity,
                                     std::string pdb_name, const SourceList& sources,
                                     const SearchPaths& paths);

}  // namespace cairn
