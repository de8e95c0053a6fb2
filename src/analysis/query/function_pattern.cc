#include "analysis/query/function_pattern.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/near_matches.h"

namespace cairn {

NamePattern::NamePattern(std::string pattern) : pattern_(std::move(pattern)) {
  if (pattern_.size() < 2 || !pattern_.starts_with('/') || !pattern_.ends_with('/')) return;
  regex_ = std::make_shared<RE2>(pattern_.substr(1, pattern_.size() - 2), RE2::Quiet);
  if (!regex_->ok()) throw UsageError(fmt::format("bad regex {}: {}", pattern_, regex_->error()));
}

bool NamePattern::Matches(const std::string& name) const {
  if (regex_) return RE2::PartialMatch(name, *regex_);
  // The plain name stands for all functions that only their files tell apart.
  if (name.starts_with(pattern_) && name.ends_with(')') && name.rfind(" (") == pattern_.size())
    return true;
  if (!pattern_.starts_with(name)) return false;
  // A name may be pasted with the mark that the output gave it.
  const std::string_view mark = std::string_view(pattern_).substr(name.size());
  return mark.empty() ||
         ((mark.size() == 4 || mark.size() == 5) && mark.starts_with("_[") && mark.ends_with(']'));
}

std::vector<bool> MatchFunctions(const Profile& profile, const std::string& pattern) {
  const NamePattern wanted(pattern);
  std::vector<bool> matches(profile.functions.size());
  for (FunctionId id = 0; id < matches.size(); ++id)
    matches[id] = wanted.Matches(profile.NameOf(id));
  return matches;
}

bool HasFunction(const Profile& profile, const std::string& pattern) {
  return std::ranges::count(MatchFunctions(profile, pattern), true) > 0;
}

std::vector<ModuleId> MatchModules(const Profile& profile, const std::string& pattern) {
  const NamePattern wanted(pattern);
  std::vector<ModuleId> matching;
  std::vector<ModuleId> holding;
  for (ModuleId id = 0; id < profile.modules.size(); ++id) {
    const Module& module = profile.modules[id];
    const std::string name(module.Name());
    if (wanted.Matches(name) || wanted.Matches(std::string(module.identity.FileName())))
      matching.push_back(id);
    if (name.find(pattern) != std::string::npos) holding.push_back(id);
  }
  return matching.empty() ? holding : matching;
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
