#pragma once

#include <absl/container/node_hash_map.h>

#include <memory>

#include "base/mapped_file.h"
#include "symbols/namer.h"
#include "symbols/windows/pdb_file.h"

namespace cairn {

// Loads the module that reads and downloads PDBs, from beside the executable or ../lib/cairn.
// Throws an Error if it is missing.
const PdbModule& LoadPdbModule();

// Names from a PDB: functions, inlined calls and lines, or else public symbols.
class PdbNamer : public Namer {
 public:
  // Throws an Error that names the file if it is damaged.
  explicit PdbNamer(std::string path);

  // As PdbIdentity gives it.
  const std::string& identity() const { return identity_; }
  // Empty unless Name has met a part that could not be read.
  const std::string& damage() const { return damage_; }
  AddressNames Name(ModuleAddress address) override;

 private:
  const PdbUnit& UnitAt(uint32_t index);
  void NameFromPublics(ModuleAddress address, ModuleRange contribution, AddressNames& names);
  std::string Describe(const std::exception& error) const;

  std::string path_;
  MappedFile bytes_;
  std::unique_ptr<PdbFile> file_;
  std::string identity_;
  std::string damage_;
  // All lists are in address order.
  std::vector<PdbContribution> contributions_;
  std::optional<std::vector<PdbPublic>> publics_;
  absl::node_hash_map<uint32_t, PdbUnit> units_;
};

}  // namespace cairn
