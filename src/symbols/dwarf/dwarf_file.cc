#include "symbols/dwarf/dwarf_file.h"

#include <dwarf.h>
#include <gelf.h>

#include "base/error.h"

namespace cairn {
namespace {

constexpr std::array<std::pair<std::string_view, Bytes DwarfSections::*>, 9> kSectionNames = {{
    {".debug_info", &DwarfSections::info},
    {".debug_abbrev", &DwarfSections::abbrev},
    {".debug_str", &DwarfSections::str},
    {".debug_str_offsets", &DwarfSections::str_offsets},
    {".debug_line", &DwarfSections::line},
    {".debug_line_str", &DwarfSections::line_str},
    {".debug_ranges", &DwarfSections::ranges},
    {".debug_rnglists", &DwarfSections::rnglists},
    {".debug_addr", &DwarfSections::addr},
}};

// An ELF file with a table of the names above, and then a section for each, whose bytes are none of
// its own.
std::string MakeEmptyImage() {
  constexpr size_t kCount = kSectionNames.size() + 2;
  struct {
    Elf64_Ehdr file;
    std::array<Elf64_Shdr, kCount> sections;
  } head{{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
          .e_version = EV_CURRENT,
          .e_shoff = sizeof(Elf64_Ehdr),
          .e_ehsize = sizeof(Elf64_Ehdr),
          .e_shentsize = sizeof(Elf64_Shdr),
          .e_shnum = kCount,
          .e_shstrndx = 1}};
  std::string names(1, '\0');
  for (size_t index = 2; const auto& [name, member] : kSectionNames) {
    head.sections.at(index++) = {
        .sh_name = static_cast<uint32_t>(names.size()), .sh_type = SHT_PROGBITS, .sh_size = 1};
    names.append(name).push_back('\0');
  }
  head.sections[1] = {.sh_type = SHT_STRTAB, .sh_offset = sizeof head, .sh_size = names.size()};
  return std::string(reinterpret_cast<const char*>(&head), sizeof head) + names;
}

}  // namespace

DwarfSections DwarfSections::From(absl::FunctionRef<Bytes(const std::string&)> contents) {
  DwarfSections sections;
  for (const auto& [name, member] : kSectionNames) sections.*member = contents(std::string(name));
  return sections;
}

DwarfSections DwarfSections::Of(const ElfImage& image, std::string_view suffix) {
  DwarfSections sections = From([&](std::string name) {
    const Section* section = image.FindSection(name.append(suffix));
    if (section == nullptr) section = image.FindSection(name.insert(1, "z"));
    if (section == nullptr) return Bytes();
    const Bytes bytes = image.Contents(*section);
    if (bytes.empty() && section->compressed) Fail("{} does not decompress", section->name);
    return bytes;
  });
  sections.big_endian = image.file_bytes()[EI_DATA] == ELFDATA2MSB;
  return sections;
}

DwarfFile::DwarfFile(const DwarfSections& sections)
    : sections_(sections), image_(MakeEmptyImage()) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(image_.data(), image_.size()));
  for (size_t index = 2; const auto& [name, member] : kSectionNames) {
    Elf_Scn* section = elf_getscn(elf_.get(), index++);
    // Which of these libdw asks for depends on its version.
    for (Elf_Data* data : {elf_rawdata(section, nullptr), elf_getdata(section, nullptr)}) {
      if (data == nullptr) Fail("{}", elf_errmsg(-1));
      data->d_buf = const_cast<uint8_t*>((sections.*member).data());
      data->d_size = (sections.*member).size();
    }
  }
  if (sections.big_endian) elf64_getehdr(elf_.get())->e_ident[EI_DATA] = ELFDATA2MSB;
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  if (!dwarf_) Fail("{}", dwarf_errmsg(-1));
}

const char* TextOf(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute found;
  return dwarf_formstring(dwarf_attr_integrate(&die, attribute, &found));
}

Dwarf_Word NumberOf(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, attribute, &found), &number);
  return number;
}

std::string FullPath(Dwarf_Die unit, const char* file) {
  if (file == nullptr) return "";
  const char* folder = TextOf(unit, DW_AT_comp_dir);
  const bool complete = file[0] == '/' || folder == nullptr || folder[0] != '/';
  return complete ? file : std::string(folder) + "/" + file;
}

}  // namespace cairn
