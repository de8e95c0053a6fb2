#pragma once

#include <absl/functional/function_ref.h>

#include <string_view>
#include <vector>

#include "binary/elf_image.h"

namespace cairn {

// Names point into the image.
struct ElfSymbol {
  std::string_view name;
  ModuleAddress address;
  uint64_t size = 0;
  uint8_t type = 0;     // STT_*
  uint8_t binding = 0;  // STB_*
  // For a local symbol, the source file that the table lists it under.
  std::string_view source_file;
};

// The symbols that lie in code, from the table of this type: SHT_SYMTAB or SHT_DYNSYM.
std::vector<ElfSymbol> ReadCodeSymbols(const ElfImage& image, uint32_t table_type);

// The variables of a 64-bit image: from its full table of symbols, or else those that it exports.
std::vector<ElfSymbol> ReadVariables(const ElfImage& image);

// A function or variable that a 64-bit image defines for others. It reads only a few pages.
std::optional<ModuleRange> FindExport(const ElfImage& image, std::string_view name);

// The same, or else a variable that only the full table of symbols has. That is read whole.
std::optional<ModuleRange> FindVariable(const ElfImage& image, std::string_view name);

// A word that the dynamic linker fills in.
struct Relocation {
  ModuleAddress slot;
  std::string_view symbol;  // Empty if the word points into this image.
  ModuleAddress target;     // Where in this image; for an IFUNC, its resolver. Else zero.
  bool is_jump_slot = false;
};

std::vector<Relocation> ReadRelocations(const ElfImage& image);
// A large program has a million, nearly all of them without a symbol.
void ForEachRelocation(const ElfImage& image, absl::FunctionRef<void(const Relocation&)> visit);

// The words of a range, with the pointers into this image that the dynamic linker fills in.
std::vector<uint64_t> ReadRelocatedWords(const ElfImage& image, ModuleRange range);

}  // namespace cairn
