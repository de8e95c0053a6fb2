#pragma once

#include "binary/pe_image.h"

// The tables of a PE file that name addresses. Each yields what comes before any damage.
namespace cairn {

struct PeSymbol {
  ModuleAddress address;
  std::string_view name;  // Empty for an export by ordinal.
  bool is_function = false;
};

// Those in executable sections.
std::vector<PeSymbol> ReadExports(const PeImage& image);
std::vector<PeSymbol> ReadCoffSymbols(const PeImage& image);
// The words that the loader fills with the addresses of imported functions.
std::vector<PeSymbol> ReadImports(const PeImage& image);
// Where the pointers that the loader relocates lead into code.
std::vector<ModuleAddress> ReadCodePointers(const PeImage& image);

}  // namespace cairn
