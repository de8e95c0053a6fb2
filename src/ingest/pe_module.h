#pragma once

#include "base/module_identity.h"
#include "binary/pe_image.h"
#include "ingest/loaded_module.h"
#include "profile/builder.h"
#include "symbols/debug_files.h"

namespace cairn {

// The image is null if the binary is missing; then a PDB can still name it. `pdb_name` is the one
// that the recording gives, if any. The sources and paths must outlive the result.
std::unique_ptr<LoadedModule> LoadPeModule(std::unique_ptr<PeImage> image, ModuleIdentity identity,
                                           std::string pdb_name, const SourceList& sources,
                                           const SearchPaths& paths);

// For formats that say which PDB a module has, by the module's build ID. The name is empty if none
// did.
void NotePdbName(ProfileBuilder& builder, const std::string& build_id, std::string_view path);
std::string NotedPdbName(const Profile& profile, const std::string& build_id);

// Null unless the module is a PE file that is at hand.
inline const PeImage* PeImageOf(const LoadedModule& module) {
  return dynamic_cast<const PeImage*>(module.image());
}

}  // namespace cairn
