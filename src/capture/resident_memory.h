#pragma once

#include "ingest/ingest.h"

namespace cairn {

// Gives back freed memory, and unmaps the pages of binaries that were read for their rules. Those
// stay in the page cache, and few are read again.
void ShedResidentMemory(Ingest& ingest);

}  // namespace cairn
