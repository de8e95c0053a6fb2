#pragma once

#include "profile/builder.h"
#include "symbols/debug_files.h"

// Names the frames of a profile that was read from a file, from the binaries that are found now.
// Frames keep their IDs, and events are not touched.
namespace cairn {

// Hears of each step as it starts, from any thread. A module takes two: finding it, and naming.
using NamingProgress = std::function<void(size_t done, size_t total, ModuleId module)>;

// Gives every frame its function, inlined calls and lines. A frame that has names already keeps
// them, unless `improve` is set and better ones are found.
void NameFrames(
    ProfileBuilder& builder, const SearchPaths& paths, bool improve = false,
    const NamingProgress& progress = [](size_t, size_t, ModuleId) {});

// The same, if there is any hope of better names.
Profile WithNames(Profile profile, const SearchPaths& paths);

}  // namespace cairn
