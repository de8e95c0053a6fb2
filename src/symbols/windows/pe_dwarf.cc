#include "symbols/windows/pe_dwarf.h"

#include <elf.h>

namespace cairn {

std::unique_ptr<ElfImage> DwarfAsElf(const PeImage& image) {
  constexpr std::array<std::string_view, 9> kNeeded = {
      ".debug_info",        ".debug_abbrev", ".debug_str",      ".debug_line", ".debug_line_str",
      ".debug_str_offsets", ".debug_ranges", ".debug_rnglists", ".debug_addr"};
  if (image.FindSection(".debug_info") == nullptr) return nullptr;
  std::vector<Elf64_Shdr> headers(1);
  std::vector<Bytes> contents(1);
  std::string names(1, '\0');
  uint64_t size = sizeof(Elf64_Ehdr) + (kNeeded.size() + 2) * sizeof(Elf64_Shdr);
  const auto add = [&](std::string_view name, uint32_t type) -> Elf64_Shdr& {
    const auto name_at = static_cast<uint32_t>(names.size());
    names.append(name).push_back('\0');
    return headers.emplace_back(Elf64_Shdr{.sh_name = name_at, .sh_type = type, .sh_offset = size});
  };
  for (const std::string_view name : kNeeded) {
    const PeSection* section = image.FindSection(name);
    if (section == nullptr) continue;
    size += add(name, SHT_PROGBITS).sh_size = contents.emplace_back(section->bytes).size();
  }
  Elf64_Shdr& name_table = add(".shstrtab", SHT_STRTAB);
  size += name_table.sh_size = contents.emplace_back(AsBytes(names)).size();

  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = EM_X86_64,
      .e_version = EV_CURRENT,
      .e_shoff = sizeof header,
      .e_ehsize = sizeof header,
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(headers.size()),
      .e_shstrndx = static_cast<uint16_t>(headers.size() - 1)};
  MappedFile file = MappedFile::Zeros(size);
  if (!file) return nullptr;
  std::memcpy(file.data(), &header, sizeof header);
  std::memcpy(file.data() + sizeof header, headers.data(), headers.size() * sizeof(Elf64_Shdr));
  for (size_t i = 0; i < headers.size(); ++i) {
    std::ranges::copy(contents[i], file.data() + headers[i].sh_offset);
  }
  return std::make_unique<ElfImage>(std::move(file), image.path());
}

}  // namespace cairn
