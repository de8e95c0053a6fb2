#pragma once

#include <memory>

#include "analysis/stacks/weighted_paths.h"
#include "profile/builder.h"

namespace cairn {

// One side of a comparison: the weights of one recording, or of several.
struct Runs {
  // The view's profile must outlive it.
  explicit Runs(const View& view) : weighted(view), ends{weighted.entries.size()} {}

  std::span<const WeightedPaths::Entry> EntriesOf(size_t run) const {
    const size_t first = run > 0 ? ends[run - 1] : 0;
    return std::span(weighted.entries).subspan(first, ends[run] - first);
  }

  std::shared_ptr<const Profile> own_tables;  // For several.
  WeightedPaths weighted;
  std::vector<size_t> ends;  // Of each recording's entries.
};

// Keeps only the stacks and their weights, so that each recording can be closed before the next.
class RunJoiner {
 public:
  void Add(const View& view);
  Runs Finish() &&;

 private:
  ProfileBuilder builder_;
  std::vector<WeightedPaths::Entry> entries_;  // Each has a StackId for its path.
  std::vector<size_t> ends_;
};

}  // namespace cairn
