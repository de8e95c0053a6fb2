#pragma once

#include <absl/container/flat_hash_set.h>

#include "analysis/stacks/call_paths.h"

namespace cairn {

// Finds the first caller outside the allocator, which includes the standard library's containers.
class HeapBlame {
 public:
  // `allocators` are more functions to pass over, as names or /regexes/.
  HeapBlame(const Profile& profile, const std::vector<std::string>& allocators);

  // The start of `path`, up to and including that caller.
  PathId Blame(const CallPaths& paths, PathId path) const;

 private:
  absl::flat_hash_set<std::string> more_allocators_;
};

}  // namespace cairn
