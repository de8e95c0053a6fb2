#pragma once

#include <memory>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace re2 {
class RE2;
}

namespace cairn {

// An exact name, or a /regex/. Throws a UsageError for a bad regex.
class NamePattern {
 public:
  explicit NamePattern(std::string pattern);

  bool Matches(const std::string& name) const;

 private:
  std::string pattern_;
  std::shared_ptr<const re2::RE2> regex_;
};

// Which functions, by FunctionId, have this exact name, or match it if it is a /regex/.
// Throws a UsageError for a bad regex.
std::vector<bool> MatchFunctions(const Profile& profile, const std::string& pattern);

bool HasFunction(const Profile& profile, const std::string& pattern);

// Says that no function matches, and lists those that nearly do.
std::string ExplainMissingFunction(const Profile& profile, const std::string& pattern);

// The modules whose file name matches the pattern; if there are none, those that hold it.
std::vector<ModuleId> MatchModules(const Profile& profile, const std::string& pattern);

// Which stacks, by StackId, hold one of those functions.
std::vector<bool> StacksWith(const Profile& profile, const std::vector<bool>& functions);

}  // namespace cairn
