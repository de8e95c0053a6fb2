#pragma once

#include <memory>

#include "binary/elf_image.h"
#include "binary/pe_image.h"
#include "symbols/debug_files.h"
#include "symbols/namer.h"

namespace cairn {

// Names from DWARF: functions, inlined calls, files and lines.
class DwarfNamer : public Namer {
 public:
  // For code that has several symbols. They may be aliases of one function, or functions that the
  // linker folded. The result has the `preferred` name only if that is an alias of the function
  // whose lines and inlined calls it gives.
  virtual AddressNames NameShared(ModuleAddress address, const std::string& preferred) = 0;
};

// These return null if the image has no DWARF. The image must outlive the result.
std::unique_ptr<DwarfNamer> OpenDwarfNamer(const ElfImage& image, const std::string& binary_path,
                                           const SearchPaths& paths);
// MinGW writes this. Its addresses count from the preferred base.
std::unique_ptr<DwarfNamer> OpenDwarfNamer(const PeImage& image);

}  // namespace cairn
