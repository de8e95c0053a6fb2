#include "base/user_folders.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace cairn {
namespace {

namespace fs = std::filesystem;

// In a sticky folder, others can add entries but not replace this user's.
bool KeepsOwnEntries(const fs::path& folder, bool may_be_sticky) {
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return false;
  if (status.st_uid != geteuid() && status.st_uid != 0) return false;
  return (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 ||
         (may_be_sticky && (status.st_mode & S_ISVTX) != 0);
}

}  // namespace

fs::path CacheHome() {
  for (const auto& [variable, rest] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", "/.cache"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value == '/') return std::string(value) + rest;
  }
  return {};
}

bool IsOutOfOthersReach(const fs::path& folder) {
  for (fs::path at = folder; KeepsOwnEntries(at, at != folder); at = at.parent_path()) {
    if (at == at.parent_path()) return true;
  }
  return false;
}

fs::path MakePrivateFolder(const fs::path& folder) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(folder, error), error);
  fs::path at;
  for (const fs::path& name : real) {
    mkdir((at /= name).c_str(), S_IRWXU);
    if (!KeepsOwnEntries(at, at != real)) return {};
  }
  return at;
}

}  // namespace cairn
