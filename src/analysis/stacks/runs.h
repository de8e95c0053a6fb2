#pragma once

#include <memory>

#include "analysis/stacks/weighted_paths.h"
#include "profile/builder.h"

namespace cairn {

// One side of a comparison: the weights of one recording, or of several.
struct Runs {
  // The view's profile must outlive it.
  explicit Runs(const View& view);

  std::shared_ptr<const Profile> own_tables;  // For several.
  WeightedPaths weighted;
  std::vector<size_t> ends;  // Of each recording's entries.
  // For each entry: its variance over its weight. That is an event's weight, if all are alike.
  std::vector<double> grains;
};

// Counts of samples mean little side by side unless each stands for the same time.
bool HaveOtherRates(const View& before, const View& after);

// Keeps only the stacks and their weights, so that each recording can be closed before the next.
class RunJoiner {
 public:
  void Add(const View& view);
  Runs Finish() &&;

 private:
  ProfileBuilder builder_;
  std::vector<WeightedPaths::Entry> entries_;  // Each has a StackId for its path.
  std::vector<size_t> ends_;
  std::vector<double> grains_;
};

}  // namespace cairn
