#pragma once

#include "ingest/module_catalog.h"
#include "profile/builder.h"

namespace cairn {

// Gives every frame its function, inlined calls and lines. A frame that has names already keeps
// them, unless `improve` is set and better ones are found.
void NameFrames(ProfileBuilder& builder, ModuleCatalog& modules, bool improve = false);

// Names a profile that was read from a file, from the binaries that are found now.
Profile WithNames(Profile profile, const SearchPaths& paths);

}  // namespace cairn
