#pragma once

#include "machine/binaries/binary_catalog.h"

namespace cairn {

// Gives back freed memory, and unmaps the pages of binaries that were read for their rules. Those
// stay in the page cache, and few are read again.
void ShedResidentMemory(const BinaryCatalog& binaries);

}  // namespace cairn
