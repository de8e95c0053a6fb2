#pragma once

#include <filesystem>

namespace cairn {

// $XDG_CACHE_HOME, or else ~/.cache. Empty if neither is known.
std::filesystem::path CacheHome();

// Whether only this user and root can change the folder, or put another in its place. Its path must
// hold no link.
bool IsOutOfOthersReach(const std::filesystem::path& folder);

// Makes the folder, and those above it, for this user alone. Returns its real path, or nothing if
// it cannot be made or is within others' reach. Nothing is made in another user's folder.
std::filesystem::path MakePrivateFolder(const std::filesystem::path& folder);

}  // namespace cairn
