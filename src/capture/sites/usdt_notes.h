#pragma once

#include <string>
#include <vector>

#include "binary/elf_image.h"
#include "capture/sites/site.h"

namespace cairn {

// One place at which a program has a USDT probe.
struct UsdtNote {
  std::string provider;
  std::string name;
  ModuleAddress address;
  ModuleAddress semaphore;  // Zero if it has none.
  std::string operands;     // In the assembler's words, such as "-4@%eax 8@16(%rsp)".
};

// Throws an Error if the notes are damaged.
std::vector<UsdtNote> ReadUsdtNotes(const ElfImage& image);

// One for each argument. Those that cannot be read, such as floats, are not known.
std::vector<SiteValue> ParseOperands(const UsdtNote& note, const ElfImage& image);

}  // namespace cairn
