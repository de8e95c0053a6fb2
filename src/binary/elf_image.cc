#include "binary/elf_image.h"

#include <absl/strings/escaping.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <libdeflate.h>
#include <sys/auxv.h>

#include <algorithm>

#include "base/error.h"
#include "binary/compressed_section.h"

namespace cairn {
namespace {

constexpr size_t kMaxProgramHeaders = 4096;

}  // namespace

void ElfImage::ElfCloser::operator()(Elf* elf) const { elf_end(elf); }

ElfImage::ElfImage(MappedFile file, std::string path)
    : file_(std::move(file)), path_(std::move(path)) {
  if (!AsText(file_.bytes()).starts_with(ELFMAG)) Fail("{} is not an ELF file", path_);
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(reinterpret_cast<char*>(file_.data()), file_.bytes().size()));
  GElf_Ehdr header;
  if (!elf_ || gelf_getehdr(elf(), &header) == nullptr) {
    Fail("{} has a truncated or corrupt ELF header", path_);
  }
  if (header.e_machine == EM_X86_64 && header.e_ident[EI_CLASS] == ELFCLASS64) {
    machine_ = Machine::kAmd64;
  } else if (header.e_machine == EM_AARCH64 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
             header.e_ident[EI_DATA] == ELFDATA2LSB) {
    machine_ = Machine::kArm64;
  }
  const uint64_t size = file_.bytes().size();
  truncated_ = header.e_shoff > size ||
               uint64_t{header.e_shnum} * header.e_shentsize > size - header.e_shoff;
  ReadProgramHeaders();
  ReadSections();
  const FileOffset headers(std::min(header.e_shoff, size));
  section_headers_ = {headers, headers + (sections_.size() + 1) * header.e_shentsize};

  const void* id = nullptr;
  if (const ssize_t length = dwelf_elf_gnu_build_id(elf(), &id); length > 0) {
    build_id_ = absl::BytesToHexString({static_cast<const char*>(id), static_cast<size_t>(length)});
  }
  if (header.e_entry != 0 && IsProgram(header.e_type, ModuleAddress(header.e_entry))) {
    program_entry_ = ModuleAddress(header.e_entry);
  }
  fingerprint_ = Fingerprint();
}

std::unique_ptr<ElfImage> ElfImage::Open(const std::string& path) {
  const FileDescriptor file = OpenRegularFile(path);
  if (!file && errno == EINVAL) Fail("{} is not a regular file", path);
  if (!file) FailWithErrno("cannot open {}", path);
  return std::make_unique<ElfImage>(MappedFile::Private(file), path);
}

std::unique_ptr<ElfImage> ElfImage::OwnVdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number.
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return nullptr;
  const Bytes bytes(reinterpret_cast<const uint8_t*>(header),
                    header->e_shoff + size_t{header->e_shnum} * header->e_shentsize);
  return std::make_unique<ElfImage>(MappedFile::CopyOf(bytes), "[vdso]");
}

void ElfImage::ReadProgramHeaders() {
  size_t count = 0;
  if (elf_getphdrnum(elf(), &count) != 0 || count > kMaxProgramHeaders) {
    Fail("{} has truncated or corrupt program headers", path_);
  }
  const Bytes file = file_.bytes();
  for (size_t i = 0; i < count; ++i) {
    GElf_Phdr header;
    if (gelf_getphdr(elf(), static_cast<int>(i), &header) == nullptr) {
      Fail("{} has truncated or corrupt program headers", path_);
    }
    const ModuleAddress start(header.p_vaddr);
    const ModuleRange range{start, start + header.p_filesz};
    program_headers_.emplace_back(header.p_type, range);
    if (header.p_type != PT_LOAD || range.empty()) continue;
    const Bytes rest = file.subspan(std::min(header.p_offset, file.size()));
    truncated_ |= rest.size() < range.size();
    segments_.push_back({.range = range,
                         .offset = FileOffset(header.p_offset),
                         .bytes = rest.first(std::min(range.size(), rest.size())),
                         .executable = (header.p_flags & PF_X) != 0,
                         .writable = (header.p_flags & PF_W) != 0});
  }
}

// A program runs without its section headers, so damage to them is no error.
void ElfImage::ReadSections() {
  size_t names = 0;
  if (elf_getshdrstrndx(elf(), &names) != 0) return;
  for (Elf_Scn* scn = elf_nextscn(elf(), nullptr); scn != nullptr; scn = elf_nextscn(elf(), scn)) {
    GElf_Shdr header;
    if (gelf_getshdr(scn, &header) == nullptr) continue;
    const char* name = elf_strptr(elf(), names, header.sh_name);
    const ModuleAddress start(header.sh_addr);
    sections_.push_back({.name = name != nullptr ? name : "",
                         .index = elf_ndxscn(scn),
                         .type = header.sh_type,
                         .link = header.sh_link,
                         .range = {start, start + header.sh_size},
                         .entry_size = header.sh_entsize,
                         .executable = (header.sh_flags & SHF_EXECINSTR) != 0});
    const Bytes file = file_.bytes();
    if (header.sh_type != SHT_NOBITS && header.sh_offset <= file.size() &&
        header.sh_size <= file.size() - header.sh_offset) {
      sections_.back().stored = file.subspan(header.sh_offset, header.sh_size);
    }
    sections_.back().compressed =
        (header.sh_flags & SHF_COMPRESSED) != 0 || sections_.back().name.starts_with(".zdebug");
  }
}

// Older linkers give every library an entry, at whatever code comes first.
bool ElfImage::IsProgram(uint16_t type, ModuleAddress entry) const {
  const Section* text = FindSection(".text");
  const bool could_be_dynamic_linker =
      !FindDynamicEntry(DT_NEEDED) &&
      (!FindDynamicEntry(DT_INIT) || (text != nullptr && text->range.start != entry));
  return type == ET_EXEC || FindProgramHeader(PT_INTERP) || could_be_dynamic_linker ||
         (FindDynamicEntry(DT_FLAGS_1).value_or(0) & DF_1_PIE) != 0;
}

// The first page holds the sizes of all segments, and the build ID if there is one.
uint32_t ElfImage::Fingerprint() const {
  constexpr size_t kMaxCodeBytes = 1 << 20;
  const Bytes head = file_.bytes().first(std::min(kPageBytes, file_.bytes().size()));
  uint32_t crc = libdeflate_crc32(0, head.data(), head.size());
  if (const Bytes code = CodeAt(CodeExtent().start); build_id_.empty() && !code.empty()) {
    crc = libdeflate_crc32(crc, code.data(), std::min(code.size(), kMaxCodeBytes));
  }
  return crc == 0 ? 1 : crc;
}

bool ElfImage::ChangedOnDisk() const { return Fingerprint() != fingerprint_; }

const Section* ElfImage::FindSection(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() ? &*found : nullptr;
}

Bytes ElfImage::Contents(const Section& section) const {
  if (!section.compressed) return section.stored;
  const auto [entry, added] = decompressed_.try_emplace(section.index);
  const auto unpack = [&] {
    return DecompressSection(elf(), elf_getscn(elf(), section.index), section.stored);
  };
  if (added) entry->second = unpacker_ ? unpacker_(section, unpack) : unpack();
  return entry->second.bytes();
}

std::optional<ModuleRange> ElfImage::FindProgramHeader(uint32_t type) const {
  for (const auto& [header_type, range] : program_headers_) {
    if (header_type == type) return range;
  }
  return std::nullopt;
}

std::optional<uint64_t> ElfImage::FindDynamicEntry(int64_t tag) const {
  const std::optional<ModuleRange> dynamic = FindProgramHeader(PT_DYNAMIC);
  if (!dynamic || gelf_getclass(elf()) != ELFCLASS64) return std::nullopt;
  ByteReader reader(BytesAt(dynamic->start), "the dynamic segment");
  while (reader.remaining() >= sizeof(Elf64_Dyn) && reader.offset() < dynamic->size()) {
    const auto entry = reader.Read<Elf64_Dyn>();
    if (entry.d_tag == tag) return entry.d_un.d_val;
    if (entry.d_tag == DT_NULL) break;
  }
  return std::nullopt;
}

}  // namespace cairn
