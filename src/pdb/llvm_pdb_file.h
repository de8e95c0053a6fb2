#pragma once

#include "symbols/windows/pdb_file.h"

namespace cairn {

PdbFile* OpenWithLlvm(Bytes bytes);

}  // namespace cairn
