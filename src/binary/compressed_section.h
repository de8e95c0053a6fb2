#pragma once

#include <libelf.h>

#include "base/mapped_file.h"

namespace cairn {

// Unpacks a section's stored bytes: zlib, zstd, or the older `.zdebug` form. Empty on failure.
// libelf could do some of this, but it then rewrites the section's header in the mapped file, after
// which the binary seems to have changed on disk.
MappedFile DecompressSection(Elf* elf, Elf_Scn* section, Bytes stored);

}  // namespace cairn
