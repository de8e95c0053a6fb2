#pragma once

#include <absl/container/btree_map.h>

#include <functional>

#include "symbols/windows/pe_files.h"

namespace cairn {

// Names a Windows binary's addresses from its PDB, DWARF, COFF symbols and exports, in that order.
class PeNamer : public Namer {
 public:
  using FunctionStart = std::function<std::optional<ModuleAddress>(ModuleAddress)>;

  // The image may be null, and must outlive the namer.
  PeNamer(const PeImage* image, std::unique_ptr<PdbNamer> pdb, FunctionStart start_of,
          const SearchPaths& paths);

  AddressNames Name(ModuleAddress address) override;
  const PdbNamer* pdb() const { return pdb_.get(); }

 private:
  AddressNames FromDebugInfo(ModuleAddress address);
  void ReadSymbols(const PeImage& image);

  std::unique_ptr<PdbNamer> pdb_;
  FunctionStart start_of_;
  uint64_t base_ = 0;
  std::unique_ptr<PeImage> debug_image_;
  std::unique_ptr<Namer> dwarf_;
  absl::btree_map<ModuleAddress, std::string_view> coff_;
  absl::btree_map<ModuleAddress, std::string_view> exports_;
};

}  // namespace cairn
