#pragma once

#include "ingest/module_catalog.h"
#include "profile/builder.h"

namespace cairn {

// Hears of each step as it starts, from any thread. A module takes two: finding it, and naming.
using NamingProgress = std::function<void(size_t done, size_t total, ModuleId module)>;

// Gives every frame its function, inlined calls and lines. A frame that has names already keeps
// them, unless `improve` is set and better ones are found.
void NameFrames(
    ProfileBuilder& builder, ModuleCatalog& modules, bool improve = false,
    const NamingProgress& progress = [](size_t, size_t, ModuleId) {});

// Names a profile that was read from a file, from the binaries that are found now.
Profile WithNames(Profile profile, const SearchPaths& paths);

}  // namespace cairn
