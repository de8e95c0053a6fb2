#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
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

// The events of this name; for no name, the CPU samples or else the first kind that has any.
// Throws an Error if there is no such kind.
const EventTable& ChooseTable(const Profile& profile, const std::string& name);

// The selected events of one kind, with their weights. Every analysis starts from one.
// The profile must outlive it.
class View {
 public:
  // Throws an Error if the profile has no such event or weight.
  // With transforms it works on a copy, which profile() returns. To spare that, or to ask many
  // questions of one copy, call Transform first.
  View(const Profile& profile, const Selection& selection);

  const Profile& profile() const { return profile_; }
  const EventTable& table() const { return table_; }
  const EventFilter& filter() const { return filter_; }
  const Weight& weight() const { return weight_; }

  // Whether the weights are stretches of time that start at their event, or later.
  bool WeighsWaits() const;
  // Calls visit(row, weight), in time order. A wait weighs as much of it as lies in the range,
  // wherever it began.
  void ForEachEvent(auto visit) const {
    if (WeighsWaits()) return ForEachClippedWait(visit);
    filter_.ForEachRow(table_, [&](size_t row) { visit(row, weight_.Of(row)); });
  }
  bool empty() const;
  // Leaves out stacks that weigh nothing.
  std::vector<StackWeight> ByStack() const;

 private:
  struct Source {
    std::shared_ptr<const Profile> copy;
    Selection selection;
  };

  static Source Transformed(const Profile& profile, const Selection& selection);
  View(Source source, const Profile& profile);
  void ForEachClippedWait(absl::FunctionRef<void(size_t, uint64_t)> visit) const;

  std::shared_ptr<const Profile> copy_;
  const Profile& profile_;
  const EventTable& table_;
  EventFilter filter_;
  Weight weight_;
};

}  // namespace cairn
