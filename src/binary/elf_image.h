#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "binary/image.h"

struct Elf;

namespace cairn {

struct Section {
  std::string name;
  size_t index = 0;
  uint32_t type = 0;
  uint32_t link = 0;
  ModuleRange range;
  uint64_t entry_size = 0;
  bool executable = false;
  Bytes stored;  // As in the file, perhaps compressed. Empty if it is not all there.
  bool compressed = false;
};

// An ELF file. It is used by one thread at a time, because libelf reads it lazily.
class ElfImage : public Image {
 public:
  // These throw an Error that names `path` if the bytes are not ELF.
  ElfImage(MappedFile file, std::string path);
  static std::unique_ptr<ElfImage> Open(const std::string& path);
  // The vDSO that the running kernel gives to 64-bit processes; null if there is none.
  static std::unique_ptr<ElfImage> OwnVdso();

  const std::string& path() const { return path_; }
  const std::string& build_id() const { return build_id_; }
  uint32_t fingerprint() const { return fingerprint_; }
  const MappedFile& file() const { return file_; }
  Bytes file_bytes() const { return file_.bytes(); }
  Range<FileOffset> section_headers() const { return section_headers_; }
  Elf* elf() const { return elf_.get(); }
  const std::vector<Section>& sections() const { return sections_; }

  // Where the kernel or the dynamic linker starts this program. A library has no such place.
  std::optional<ModuleAddress> program_entry() const { return program_entry_; }
  // Whether the headers describe more bytes than the file has.
  bool truncated() const { return truncated_; }
  // Whether the file was overwritten after it was opened.
  bool ChangedOnDisk() const;

  const Section* FindSection(std::string_view name) const;
  // Decompressed; empty if the section has no bytes in this file, or they do not decompress.
  Bytes Contents(const Section& section) const;
  // Lets Contents take a compressed section from elsewhere. The function may call `unpack`.
  using Unpacker =
      std::function<MappedFile(const Section&, absl::FunctionRef<MappedFile()> unpack)>;
  void UnpackThrough(Unpacker unpacker) { unpacker_ = std::move(unpacker); }
  std::optional<ModuleRange> FindProgramHeader(uint32_t type) const;
  std::optional<uint64_t> FindDynamicEntry(int64_t tag) const;

 private:
  struct ElfCloser {
    void operator()(Elf* elf) const;
  };

  void ReadProgramHeaders();
  void ReadSections();
  bool IsProgram(uint16_t type, ModuleAddress entry) const;
  uint32_t Fingerprint() const;

  MappedFile file_;
  std::string path_;
  std::unique_ptr<Elf, ElfCloser> elf_;
  std::string build_id_;
  std::vector<Section> sections_;
  Unpacker unpacker_;
  mutable std::map<size_t, MappedFile> decompressed_;  // By the index of the section.
  std::vector<std::pair<uint32_t, ModuleRange>> program_headers_;
  std::optional<ModuleAddress> program_entry_;
  uint32_t fingerprint_ = 0;
  Range<FileOffset> section_headers_;
  bool truncated_ = false;
};

}  // namespace cairn
