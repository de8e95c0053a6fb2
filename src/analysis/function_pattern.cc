#include "analysis/function_pattern.h"

#include <re2/re2.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/near_matches.h"

namespace cairn {

std::vector<bool> MatchFunctions(const Profile& profile, const std::string& pattern) {
  std::optional<RE2> regex;
  if (pattern.size() >= 2 && pattern.starts_with('/') && pattern.ends_with('/')) {
    regex.emplace(pattern.substr(1, pattern.size() - 2), RE2::Quiet);
    if (!regex->ok()) throw UsageError(fmt::format("bad regex {}: {}", pattern, regex->error()));
  }
  std::vector<bool> matches(profile.functions.size());
  for (FunctionId id = 0; id < matches.size(); ++id) {
    const std::string name = profile.NameOf(id);
    matches[id] = regex ? RE2::PartialMatch(name, *regex) : name == pattern;
  }
  return matches;
}

std::string ExplainMissingFunction(const Profile& profile, const std::string& pattern) {
  std::vector<std::string> names(profile.functions.size());
  for (FunctionId id = 0; id < names.size(); ++id) names[id] = profile.NameOf(id);
  return fmt::format("no function matches '{}'{}", pattern, DidYouMean(pattern, names));
}

std::vector<bool> StacksWith(const Profile& profile, const std::vector<bool>& functions) {
  std::vector<bool> holds(profile.stacks.size());
  for (StackId id = kFirstStack; id < holds.size(); ++id) {
    const auto [caller, frame] = profile.stacks[id];
    holds[id] = holds[caller] || std::ranges::any_of(profile.LinesOf(frame), [&](const Line& line) {
                  return functions[line.function];
                });
  }
  return holds;
}

}  // namespace cairn
