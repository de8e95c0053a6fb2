#pragma once

#include <string>
#include <vector>

#include "analysis/call_paths.h"
#include "analysis/selection.h"
#include "analysis/weight.h"

namespace cairn {

struct StackWeight {
  ProcessId process = 0;
  StackId stack = 0;
  uint64_t weight = 0;
};

// The selected events of one kind, with their weights. Every analysis starts from one.
// The profile must outlive it.
class View {
 public:
  // Throws an Error if the profile has no such event or weight.
  View(const Profile& profile, const Selection& selection);

  const Profile& profile() const { return profile_; }
  const EventTable& table() const { return table_; }
  const EventFilter& filter() const { return filter_; }
  const Weight& weight() const { return weight_; }

  // Calls visit(row, weight), in time order.
  void ForEachEvent(auto visit) const {
    filter_.ForEachRow(table_, [&](size_t row) { visit(row, weight_.Of(row)); });
  }
  bool empty() const;
  // Leaves out stacks that weigh nothing.
  std::vector<StackWeight> ByStack() const;

 private:
  const Profile& profile_;
  const EventTable& table_;
  EventFilter filter_;
  Weight weight_;
};

}  // namespace cairn
