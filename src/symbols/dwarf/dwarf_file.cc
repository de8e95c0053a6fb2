#include "symbols/dwarf/dwarf_file.h"

#include <dwarf.h>
#include <gelf.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/file_descriptor.h"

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

// An ELF string table of the names above.
const std::string& SectionNameTable() {
  static const std::string kTable = [] {
    std::string table(1, '\0');
    for (const auto& [name, member] : kSectionNames) table.append(name).push_back('\0');
    return table;
  }();
  return kTable;
}

size_t AddSection(Elf* elf, uint32_t name_offset, uint32_t type, Bytes bytes) {
  Elf_Scn* section = elf_newscn(elf);
  Elf64_Shdr* header = elf64_getshdr(section);
  Elf_Data* data = elf_newdata(section);
  if (header == nullptr || data == nullptr) Fail("{}", elf_errmsg(-1));
  *header = {.sh_name = name_offset, .sh_type = type, .sh_size = bytes.size()};
  data->d_buf = const_cast<uint8_t*>(bytes.data());
  data->d_size = bytes.size();
  return elf_ndxscn(section);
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

DwarfFile::DwarfFile(const DwarfSections& sections) : sections_(sections) {
  // libelf starts a new image only for a file, though nothing is ever written to this one.
  const FileDescriptor unused(memfd_create("dwarf", MFD_CLOEXEC));
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(unused.get(), ELF_C_WRITE, nullptr));
  Elf64_Ehdr* header = elf64_newehdr(elf_.get());
  if (header == nullptr || elf_cntl(elf_.get(), ELF_C_FDDONE) != 0) Fail("{}", elf_errmsg(-1));
  header->e_ident[EI_DATA] = sections.big_endian ? ELFDATA2MSB : ELFDATA2LSB;
  header->e_shstrndx = AddSection(elf_.get(), 0, SHT_STRTAB, AsBytes(SectionNameTable()));
  uint32_t name_offset = 1;
  for (const auto& [name, member] : kSectionNames) {
    const Bytes bytes = sections.*member;
    if (!bytes.empty()) AddSection(elf_.get(), name_offset, SHT_PROGBITS, bytes);
    name_offset += name.size() + 1;
  }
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
