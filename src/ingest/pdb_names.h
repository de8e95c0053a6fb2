#pragma once

#include "profile/builder.h"
#include "profile/facts.h"

// For formats that say which PDB a module has, by the module's build ID.
namespace cairn {

inline void NotePdbName(ProfileBuilder& builder, const std::string& build_id,
                        std::string_view path) {
  if (build_id.empty()) return;
  builder.SetFact("pdb." + build_id, std::string(path.substr(path.find_last_of("/\\") + 1)));
}

// Empty if the format did not say.
inline std::string NotedPdbName(const Profile& profile, const std::string& build_id) {
  return std::string(facts::Text(profile, "pdb." + build_id));
}

}  // namespace cairn
