#pragma once

#include <vector>

#include "binary/elf_image.h"
#include "binary/elf_symbols.h"

namespace cairn {

struct PltStub {
  ModuleRange range;
  Relocation relocation;
};

// Whether the linker wrote this section's code.
bool IsPlt(const Section& section);

// The stubs of .plt, .plt.sec, .plt.got and .iplt, as GNU ld, gold, lld and mold lay them out.
std::vector<PltStub> ReadPltStubs(const ElfImage& image);

}  // namespace cairn
