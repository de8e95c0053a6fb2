#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "analysis/stacks/weighted_paths.h"

namespace cairn {

struct Change {
  uint64_t before = 0;
  uint64_t after = 0;

  uint64_t size() const { return std::max(before, after) - std::min(before, after); }
};

// What grew and shrank. Functions are matched by name alone, and stacks without their process,
// since a rebuilt program may have another name and inline other calls. Only an interpreter's
// namesakes are also matched by their files.
class Difference {
 public:
  struct FunctionChange {
    std::string name;
    std::string module;
    bool has_namesake = false;  // In another source file.
    Change self;
    Change total;
  };
  struct StackChange {
    PathId stack = 0;
    Change weight;
  };

  // `normalize` scales the old weights so that both totals are the same.
  Difference(const WeightedPaths& before, const WeightedPaths& after, bool normalize);

  const Change& total() const { return total_; }
  // The largest changes come first.
  const std::vector<FunctionChange>& functions() const { return functions_; }
  const std::vector<StackChange>& stacks() const { return stacks_; }
  // Outermost first.
  std::vector<std::string> NamesOf(PathId stack) const;
  static std::string WithFile(const std::string& name, const std::string& file) {
    return name + " (" + file + ")";
  }

 private:
  Change total_;
  std::vector<FunctionChange> functions_;
  std::vector<StackChange> stacks_;
  CallPaths paths_;  // Of both, by name.
};

}  // namespace cairn
