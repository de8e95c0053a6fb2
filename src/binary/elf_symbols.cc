#include "binary/elf_symbols.h"

#include <absl/container/flat_hash_set.h>
#include <gelf.h>

namespace cairn {
namespace {

Elf_Data* DataOf(const ElfImage& image, size_t section_index) {
  Elf_Scn* section = elf_getscn(image.elf(), section_index);
  return section != nullptr ? elf_getdata(section, nullptr) : nullptr;
}

std::string_view StringAt(const ElfImage& image, size_t table, size_t offset) {
  const char* text = elf_strptr(image.elf(), table, offset);
  return text != nullptr ? text : "";
}

}  // namespace

std::vector<ElfSymbol> ReadCodeSymbols(const ElfImage& image, uint32_t table_type) {
  absl::flat_hash_set<size_t> code_sections;
  const Section* table = nullptr;
  for (const Section& section : image.sections()) {
    if (section.executable) code_sections.insert(section.index);
    if (section.type == table_type) table = &section;
  }
  std::vector<ElfSymbol> symbols;
  if (table == nullptr) return symbols;

  Elf_Data* data = DataOf(image, table->index);
  std::string_view source_file;
  GElf_Sym entry;
  for (int i = 0; gelf_getsym(data, i, &entry) != nullptr; ++i) {
    const uint8_t type = GELF_ST_TYPE(entry.st_info);
    const uint8_t binding = GELF_ST_BIND(entry.st_info);
    if (type == STT_FILE) source_file = StringAt(image, table->link, entry.st_name);
    if (type == STT_SECTION || !code_sections.contains(entry.st_shndx)) continue;
    const std::string_view name = StringAt(image, table->link, entry.st_name);
    if (name.empty()) continue;
    symbols.push_back({name, ModuleAddress(entry.st_value), entry.st_size, type, binding,
                       binding == STB_LOCAL ? source_file : ""});
  }
  return symbols;
}

std::vector<Relocation> ReadRelocations(const ElfImage& image) {
  constexpr int kMaxTables = 16;
  std::vector<Relocation> relocations;
  int tables = 0;
  for (const Section& section : image.sections()) {
    if (section.type != SHT_RELA || section.range.start.value == 0) continue;
    if (++tables > kMaxTables) break;
    GElf_Shdr table{};
    gelf_getshdr(elf_getscn(image.elf(), section.link), &table);
    Elf_Data* entries = DataOf(image, section.index);
    Elf_Data* symbols = DataOf(image, section.link);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(entries, i, &entry) != nullptr; ++i) {
      Relocation relocation{.slot = ModuleAddress(entry.r_offset),
                            .is_jump_slot = section.name == ".rela.plt"};
      GElf_Sym symbol;
      if (GELF_R_SYM(entry.r_info) == 0) {
        relocation.target = ModuleAddress(entry.r_addend);
      } else if (gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol) != nullptr) {
        relocation.symbol = StringAt(image, table.sh_link, symbol.st_name);
        if (symbol.st_shndx != SHN_UNDEF) relocation.target = ModuleAddress(symbol.st_value);
      }
      relocations.push_back(relocation);
    }
  }
  return relocations;
}

}  // namespace cairn
