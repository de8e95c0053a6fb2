#pragma once

#include <memory>
#include <vector>

#include "base/file_descriptor.h"
#include "machine/process_code.h"

namespace cairn {

// A binary that gets probes. They go into the very file that was read, whatever has its path later.
struct ProbedBinary {
  using Pointer = std::shared_ptr<const ProbedBinary>;

  // Throws an Error unless it is an ELF file of this machine's kind.
  static Pointer Open(const std::string& path);
  // These two give null instead.
  static Pointer TryOpen(const std::string& path);
  static Pointer MappedBy(uint32_t pid, const BinaryMapping& mapping);

  // The libraries that it needs, directly or not, as far as they can be found.
  std::vector<Pointer> Libraries() const;
  // Absent unless the file holds that address.
  std::optional<FileOffset> OffsetOf(ModuleAddress address) const;

  FileDescriptor file;
  std::pair<uint64_t, uint64_t> identity;  // Its device and inode.
  std::unique_ptr<ElfImage> image;
};

}  // namespace cairn
