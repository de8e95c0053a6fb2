#include "binary/elf_symbols.h"

#include <absl/container/flat_hash_set.h>
#include <gelf.h>

#include <algorithm>

#include "base/error.h"

namespace cairn {
namespace {

Elf_Data* DataOf(const ElfImage& image, size_t section_index) {
  Elf_Scn* section = elf_getscn(image.elf(), section_index);
  return section != nullptr ? elf_getdata(section, nullptr) : nullptr;
}

std::string_view StringsOf(const ElfImage& image, size_t section_index) {
  const auto section = std::ranges::find(image.sections(), section_index, &Section::index);
  return section != image.sections().end() ? AsText(image.Contents(*section)) : "";
}

std::string_view StringAt(std::string_view strings, size_t offset) {
  const size_t end = strings.find('\0', offset);
  return end != std::string_view::npos ? strings.substr(offset, end - offset) : "";
}

// libelf's own reader of symbols cannot read a compressed table.
template <typename Entry>
void ForEachEntry(const ElfImage& image, Bytes table, auto visit) {
  constexpr size_t kAtOnce = 1024;
  std::vector<Entry> entries;
  while (table.size() >= sizeof(Entry)) {
    entries.resize(std::min(table.size() / sizeof(Entry), kAtOnce));
    const size_t size = entries.size() * sizeof(Entry);
    std::memcpy(entries.data(), table.data(), size);
    table = table.subspan(size);
    Elf_Data data{
        .d_buf = entries.data(), .d_type = ELF_T_SYM, .d_version = EV_CURRENT, .d_size = size};
    if (gelf_xlatetom(image.elf(), &data, &data, image.file_bytes()[EI_DATA]) == nullptr) return;
    std::ranges::for_each(entries, visit);
  }
}

template <typename T>
T ElementOf(Bytes table, uint64_t index) {
  ByteReader in(table, "the dynamic symbols");
  in.Seek(index * sizeof(T));
  return in.Read<T>();
}

// The indexes of the symbols that may have this name, from the first to one past the last.
std::pair<uint64_t, uint64_t> CandidatesInGnuHash(Bytes table, const std::string& name) {
  const auto [buckets, first_hashed, filter_words, shift] =
      ElementOf<std::array<uint32_t, 4>>(table, 0);
  if (buckets == 0) return {};
  const uint64_t first_bucket = 4 + uint64_t{2} * filter_words;
  const uint64_t first = ElementOf<uint32_t>(
      table, first_bucket + static_cast<uint32_t>(elf_gnu_hash(name.c_str())) % buckets);
  if (first < first_hashed || first == 0) return {};
  uint64_t last = first;
  while ((ElementOf<uint32_t>(table, first_bucket + buckets + last - first_hashed) & 1) == 0)
    ++last;
  return {first, last + 1};
}

}  // namespace

std::optional<ModuleRange> FindExport(const ElfImage& image, std::string_view name) try {
  const auto& sections = image.sections();
  const auto table = std::ranges::find(sections, SHT_DYNSYM, &Section::type);
  if (table == sections.end() || gelf_getclass(image.elf()) != ELFCLASS64) return std::nullopt;
  const auto hashes = std::ranges::find(sections, SHT_GNU_HASH, &Section::type);
  const auto [first, end] = hashes != sections.end()
                                ? CandidatesInGnuHash(hashes->stored, std::string(name))
                                : std::pair(0UL, table->stored.size() / sizeof(Elf64_Sym));
  const std::string_view strings = StringsOf(image, table->link);
  for (uint64_t index = first; index < end; ++index) {
    const auto symbol = ElementOf<Elf64_Sym>(table->stored, index);
    const ModuleAddress start(symbol.st_value);
    if (symbol.st_shndx != SHN_UNDEF && StringAt(strings, symbol.st_name) == name)
      return ModuleRange{start, start + symbol.st_size};
  }
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

std::optional<ModuleRange> FindVariable(const ElfImage& image, std::string_view name) {
  std::optional<ModuleRange> found = FindExport(image, name);
  const auto table = std::ranges::find(image.sections(), SHT_SYMTAB, &Section::type);
  if (found || table == image.sections().end() || gelf_getclass(image.elf()) != ELFCLASS64)
    return found;
  const std::string_view strings = StringsOf(image, table->link);
  ForEachEntry<Elf64_Sym>(image, image.Contents(*table), [&](const Elf64_Sym& symbol) {
    const ModuleAddress start(symbol.st_value);
    // Few are variables, so most of the names are never touched.
    if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && StringAt(strings, symbol.st_name) == name)
      found = {start, start + symbol.st_size};
  });
  return found;
}

std::vector<ElfSymbol> ReadVariables(const ElfImage& image) {
  const auto& sections = image.sections();
  auto table = std::ranges::find(sections, SHT_SYMTAB, &Section::type);
  if (table == sections.end()) table = std::ranges::find(sections, SHT_DYNSYM, &Section::type);
  std::vector<ElfSymbol> variables;
  if (table == sections.end() || gelf_getclass(image.elf()) != ELFCLASS64) return variables;
  const std::string_view strings = StringsOf(image, table->link);
  ForEachEntry<Elf64_Sym>(image, image.Contents(*table), [&](const Elf64_Sym& symbol) {
    if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
        symbol.st_size > 0)
      variables.push_back(
          {StringAt(strings, symbol.st_name), ModuleAddress(symbol.st_value), symbol.st_size});
  });
  return variables;
}

std::vector<uint64_t> ReadRelocatedWords(const ElfImage& image, ModuleRange range) {
  const Bytes bytes = image.BytesAt(range.start);
  std::vector<uint64_t> words(std::min<uint64_t>(bytes.size(), range.size()) / sizeof(uint64_t));
  if (words.empty()) return words;
  std::memcpy(words.data(), bytes.data(), words.size() * sizeof(uint64_t));
  ForEachRelocation(image, [&](const Relocation& relocation) {
    const uint64_t index = (relocation.slot - range.start) / sizeof(uint64_t);
    if (index < words.size()) words[index] = relocation.target.value;
  });
  return words;
}

std::vector<ElfSymbol> ReadCodeSymbols(const ElfImage& image, uint32_t table_type) {
  absl::flat_hash_set<size_t> code_sections;
  const Section* table = nullptr;
  for (const Section& section : image.sections()) {
    if (section.executable) code_sections.insert(section.index);
    if (section.type == table_type) table = &section;
  }
  std::vector<ElfSymbol> symbols;
  if (table == nullptr) return symbols;

  symbols.reserve(image.Contents(*table).size() / sizeof(Elf64_Sym));
  const std::string_view strings = StringsOf(image, table->link);
  std::string_view source_file;
  const auto add = [&](const auto& entry) {
    const uint8_t type = GELF_ST_TYPE(entry.st_info);
    const uint8_t binding = GELF_ST_BIND(entry.st_info);
    if (type == STT_FILE) source_file = StringAt(strings, entry.st_name);
    if (type == STT_SECTION || !code_sections.contains(entry.st_shndx)) return;
    const std::string_view name = StringAt(strings, entry.st_name);
    if (name.empty()) return;
    symbols.push_back({name, ModuleAddress(entry.st_value), entry.st_size, type, binding,
                       binding == STB_LOCAL ? source_file : ""});
  };
  if (gelf_getclass(image.elf()) == ELFCLASS32) {
    ForEachEntry<Elf32_Sym>(image, image.Contents(*table), add);
  } else {
    ForEachEntry<Elf64_Sym>(image, image.Contents(*table), add);
  }
  return symbols;
}

std::vector<Relocation> ReadRelocations(const ElfImage& image) {
  std::vector<Relocation> relocations;
  ForEachRelocation(image, [&](const Relocation& one) { relocations.push_back(one); });
  return relocations;
}

void ForEachRelocation(const ElfImage& image, absl::FunctionRef<void(const Relocation&)> visit) {
  constexpr int kMaxTables = 16;
  int tables = 0;
  for (const Section& section : image.sections()) {
    if (section.type != SHT_RELA || section.range.start.value == 0) continue;
    if (++tables > kMaxTables) break;
    GElf_Shdr table{};
    gelf_getshdr(elf_getscn(image.elf(), section.link), &table);
    Elf_Data* entries = DataOf(image, section.index);
    Elf_Data* symbols = DataOf(image, section.link);
    const std::string_view strings = StringsOf(image, table.sh_link);
    const bool is_of_plt = section.name == ".rela.plt";
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(entries, i, &entry) != nullptr; ++i) {
      Relocation relocation{.slot = ModuleAddress(entry.r_offset), .is_jump_slot = is_of_plt};
      GElf_Sym symbol;
      if (GELF_R_SYM(entry.r_info) == 0) {
        relocation.target = ModuleAddress(entry.r_addend);
      } else if (gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol) != nullptr) {
        relocation.symbol = StringAt(strings, symbol.st_name);
        if (symbol.st_shndx != SHN_UNDEF) relocation.target = ModuleAddress(symbol.st_value);
      }
      visit(relocation);
    }
  }
}

}  // namespace cairn
