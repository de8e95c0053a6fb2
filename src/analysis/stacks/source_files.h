// Tells apart an interpreter's source files, which often share a name, such as views.py.
#pragma once

#include "profile/profile.h"

namespace cairn {

using SourceFiles = std::vector<const ModuleIdentity*>;

SourceFiles SourceFilesOf(const Profile& profile);

// Each file's name, with as many of its folders as set it apart from the others.
std::vector<std::string> DistinctNames(const SourceFiles& files);

// For each file of `before`, the index of the one in `after` that it has become, if any. Paths that
// end most alike go together, as in two checkouts.
std::vector<std::optional<size_t>> PairFiles(const SourceFiles& before, const SourceFiles& after);

// Sets Module::longer_name.
void NameSourceFilesApart(Profile& profile);

}  // namespace cairn
