#pragma once

#include <array>
#include <memory>

#include "base/mapped_file.h"
#include "binary/image.h"

namespace cairn {

struct PeSection {
  std::string name;
  ModuleRange range;
  Bytes bytes;
  bool executable = false;
};

bool LooksLikePe(Bytes file);
// Whether the file's name is one that Windows gives to binaries.
bool HasWindowsName(std::string_view path);
// A PDB's key in a symbol store, in lower case: the GUID's 32 digits, and then the age.
std::string PdbIdentity(Bytes guid, uint32_t age);

// A Windows program or library. Its addresses are RVAs.
class PeImage : public Image {
 public:
  enum class Directory : uint8_t {
    kExports = 0,
    kImports = 1,
    kExceptions = 3,
    kRelocations = 5,
    kDebug = 6,
  };

  // These throw an Error that names `path` if the headers are damaged.
  PeImage(MappedFile file, std::string path);
  static std::unique_ptr<PeImage> Open(const std::string& path);

  const std::string& path() const { return path_; }
  Bytes file_bytes() const { return file_.bytes(); }
  // The PdbIdentity and file name of the PDB that the linker wrote. Empty if it wrote none.
  const std::string& build_id() const { return build_id_; }
  const std::string& pdb_name() const { return pdb_name_; }
  uint32_t fingerprint() const { return fingerprint_; }
  // Pointers and DWARF in the file assume this load address.
  uint64_t preferred_base() const { return preferred_base_; }
  uint64_t size_in_memory() const { return size_in_memory_; }
  ModuleAddress entry() const { return entry_; }
  bool is_library() const { return is_library_; }
  bool truncated() const { return truncated_; }
  bool ChangedOnDisk() const { return Fingerprint() != fingerprint_; }

  const std::vector<PeSection>& sections() const { return sections_; }
  const PeSection* FindSection(std::string_view name) const;
  ModuleRange RangeOf(Directory directory) const {
    return directories_.at(static_cast<size_t>(directory));
  }
  // Shorter than its range if the file does not hold it all.
  Bytes Contents(Directory directory) const;
  Bytes coff_symbols() const { return coff_symbols_; }
  std::string_view CoffString(uint32_t offset) const;
  // Empty if there is none at that address.
  std::string_view StringAt(ModuleAddress address) const;

 private:
  void ReadHeaders();
  void ReadOptionalHeader(ByteReader in);
  void ReadSection(ByteReader& in);
  void ReadDebugDirectory();
  Bytes FileRange(uint64_t offset, uint64_t size) const;
  uint32_t Fingerprint() const;

  MappedFile file_;
  std::string path_;
  std::string build_id_;
  std::string pdb_name_;
  std::vector<PeSection> sections_;
  std::array<ModuleRange, 16> directories_;
  Bytes coff_symbols_;
  Bytes coff_strings_;
  uint64_t preferred_base_ = 0;
  uint64_t size_in_memory_ = 0;
  ModuleAddress entry_;
  uint32_t fingerprint_ = 0;
  bool is_library_ = false;
  bool truncated_ = false;
};

}  // namespace cairn
