#pragma once

#include "binary/elf_image.h"
#include "binary/pe_image.h"

namespace cairn {

// The DWARF that MinGW puts in a PE file, in an ELF file, which is all that libdw reads. Its
// addresses count from the preferred base. Null if there is no DWARF.
std::unique_ptr<ElfImage> DwarfAsElf(const PeImage& image);

}  // namespace cairn
