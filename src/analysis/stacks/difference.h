#pragma once

#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "analysis/stacks/runs.h"

namespace cairn {

struct Change {
  uint64_t before = 0;
  uint64_t after = 0;
  // How far from the true change this one may be. It is infinite for code that cannot be matched.
  double margin = 0;

  uint64_t size() const { return std::max(before, after) - std::min(before, after); }
  bool IsBeyondNoise() const { return static_cast<double>(size()) > margin; }
  bool IsMatched() const { return std::isfinite(margin); }
};

// What grew and shrank. Functions are matched by name alone, and stacks without their process,
// since a rebuilt program may have another name and inline other calls. Only an interpreter's
// namesakes are also matched by their files. Weights are sums over a side's recordings, and the old
// ones are scaled to the number of the new.
class Difference {
 public:
  struct FunctionChange {
    std::string name;
    std::string module;
    bool has_namesake = false;  // In another source file.
    Change self;
    Change total;

    bool IsBeyondNoise() const { return self.IsBeyondNoise() || total.IsBeyondNoise(); }
  };
  struct StackChange {
    PathId stack = 0;
    Change weight;
  };

  // `normalize` scales every recording to the same total, the mean of the new ones.
  Difference(const Runs& before, const Runs& after, bool normalize);

  const Change& total() const { return total_; }
  // Those beyond noise come first, and then the largest.
  const std::vector<FunctionChange>& functions() const { return functions_; }
  const std::vector<StackChange>& stacks() const { return stacks_; }
  // Each path with all that it calls, by PathId.
  const std::vector<Change>& calls() const { return calls_; }
  const CallPaths& paths() const { return paths_; }
  // Those whose nameless functions cannot be matched, since the two builds differ.
  const std::set<std::string>& rebuilt_modules() const { return rebuilt_modules_; }
  // Outermost first.
  std::vector<std::string> NamesOf(PathId stack) const;
  static std::string WithFile(const std::string& name, const std::string& file) {
    return name + " (" + file + ")";
  }

 private:
  // Adds a side's paths to these, and returns the new ID of each.
  std::vector<PathId> AddPaths(const CallPaths& from, const std::vector<std::string>& files);
  void MarkUnmatched(const Runs& before, const Runs& after);

  Change total_;
  std::vector<FunctionChange> functions_;
  std::vector<StackChange> stacks_;
  std::vector<Change> calls_;
  std::set<std::string> rebuilt_modules_;
  CallPaths paths_;  // Of both, by name.
};

}  // namespace cairn
