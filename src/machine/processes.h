#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/module_identity.h"
#include "binary/elf_image.h"
#include "binary/pe_image.h"

namespace cairn {

class JitFiles;

inline constexpr std::string_view kVdsoPath = "[vdso]";

// Executable memory appeared. IDs are those of the operating system.
struct MapRecord {
  Nanoseconds time = 0;
  uint32_t pid = 0;
  ProcessRange range;
  FileOffset offset;
  std::string path;
  uint64_t device = 0;
  uint64_t inode = 0;
  std::string build_id;  // Empty if not known.
  // Whether a file's mapping lies right next to it. Only a list of all mappings can say so.
  bool borders_file = false;
  // Where the binary starts, if it lies inside a larger file.
  FileOffset image_start;

  // What the record alone says of the mapped file.
  ModuleIdentity Identity() const;
  // The vDSO of a 32-bit process is another one.
  bool IsVdsoOf64Bits() const { return path == kVdsoPath && range.start.value > UINT32_MAX; }
};

struct ListedMapping {
  MapRecord record;  // Without a time.
  bool executable = false;
};

// What a mapped file holds. All of it is empty if the file is not at hand.
struct OpenedFile {
  std::unique_ptr<ElfImage> elf;
  // The same file again, if names will be read while it is walked. libelf reads lazily, so two
  // threads cannot share an image.
  std::unique_ptr<ElfImage> elf_for_names;
  std::unique_ptr<PeImage> pe;
  bool is_no_binary = false;  // Then its code was generated.
  // The process's root folder, if that is not Cairn's.
  std::shared_ptr<const FileDescriptor> root;
};

// One address space. It never shows a later program or process that has the same ID.
class ProcessMemory {
 public:
  virtual ~ProcessMemory() = default;
  // Returns how many bytes it read, which is none once the address space has gone.
  virtual size_t Read(ProcessAddress address, std::span<uint8_t> bytes) const = 0;
};

// The one way to the recorded processes, whether they run now or ran when a file was written.
// Any thread may call it.
class Processes {
 public:
  virtual ~Processes() = default;

  // Whether they run now. If so, their files can change, appear and go.
  virtual bool are_live() const = 0;
  // A time by which the process is sure to have ended; absent if it runs, or in doubt.
  virtual std::optional<Nanoseconds> EndedBy(uint32_t pid) const = 0;

  // Gives the very file that was mapped, and never another that now has its path.
  virtual OpenedFile OpenMappedFile(const MapRecord& record) = 0;
  // Where the ELF image starts that the record maps, if it lies inside a larger file.
  virtual std::optional<FileOffset> FindEmbeddedImage(const MapRecord& /*record*/) {
    return std::nullopt;
  }
  // Null if the memory cannot be read.
  virtual std::unique_ptr<ProcessMemory> OpenMemory(uint32_t pid) = 0;
  // What the process has mapped now, in address order. Empty if that cannot be known.
  virtual std::vector<ListedMapping> ListMappings(uint32_t pid) = 0;
  // A count that falls when the process loses code of a binary. Absent if it cannot be known.
  virtual std::optional<uint64_t> CountCodeBytes(uint32_t /*pid*/) { return std::nullopt; }
  // The files in which a runtime names the code that it generates. Null if they cannot be had.
  virtual std::unique_ptr<JitFiles> OpenJitFiles(uint32_t pid) = 0;

  // Keeps the file within reach until OpenMappedFile is called for it, even if it is deleted.
  virtual void HoldMappedFile(const MapRecord& /*record*/) {}
  // Closes what has been held for long without being used.
  virtual void CloseUnused() {}
};

// The mappings that hold code, without their times.
std::vector<MapRecord> ReadMappings(uint32_t pid, Processes& processes);

}  // namespace cairn
