#pragma once

#include <optional>
#include <vector>

#include "analysis/health/stack_breaks.h"
#include "analysis/query/cells.h"

namespace cairn {

// Counts broken stacks as Diagnose does, but quickly enough to do so for every selection.
// The profile must outlive it.
class WholeShares {
 public:
  struct Share {
    uint64_t stacks = 0;
    uint64_t broken = 0;
  };

  explicit WholeShares(const Profile& profile);

  // `by_stack`, if given, counts all of the view's events by their stacks, and may spare a pass.
  Share Of(const View& view, const Cells* by_stack = nullptr) const;

 private:
  std::optional<StackBreaks> breaks_;  // Only if the recorder did not say which stacks broke.
  std::vector<bool> broken_;           // By StackId.
};

// How many of the view's events have a stack that Rejoin grafted.
uint64_t CountGrafted(const View& view);

}  // namespace cairn
