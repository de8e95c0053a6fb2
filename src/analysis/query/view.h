#pragma once

#include <memory>
#include <string>

#include "analysis/query/selection.h"
#include "analysis/query/weight.h"

namespace cairn {

// The events of this name; for no name, the CPU samples or else the first kind that has any.
// Throws an Error if there is no such kind.
const EventSet& ChooseEvents(const Profile& profile, const std::string& name);

// The selected events of one kind, with their weights. Every analysis starts from one.
// The profile must outlive it.
class View {
 public:
  // Throws an Error if the profile has no such event or weight.
  // With transforms it works on a copy of the tables, which profile() returns. To ask many
  // questions of one copy, call Transform first.
  View(const Profile& profile, const Selection& selection);
  // The events of a kind that pass the same filter, weighed by their count.
  View Counting(const EventSet& events) const;

  const Profile& profile() const { return *profile_; }
  const EventSet& events() const { return *events_; }
  const EventKind& kind() const { return events_->kind; }
  const EventFilter& filter() const { return filter_; }
  const Weight& weight() const { return weight_; }

  // Asks for the selected events, with these columns and those that WeightOf reads. The view must
  // outlive the scan. With `both_times`, a wait is selected if its blocked or its ready time
  // reaches into the range, whichever is the weight.
  ScanRequest Request(Columns columns = {}, bool both_times = false) const;
  // A wait weighs as much of it as lies in the range, wherever it began.
  uint64_t WeightOf(const EventBlock& block, size_t row) const {
    return weighs_waits_ ? ClippedWait(block, row) : weight_.Of(block, row);
  }
  // When the weight of a wait begins, which then lasts for as long as it weighs. Absent for others.
  std::optional<Nanoseconds> StartOfWait(const EventBlock& block, size_t row) const;
  // Whether one of these is the blocked or the ready time of the waits that are weighed.
  bool HasTimeOfWait(const std::vector<size_t>& fields) const;
  // A field's value; or of those two, as much as lies in the range.
  int64_t ValueInRange(const EventBlock& block, size_t field, size_t row) const;
  // Gives a wait a row for each bin of time that its weight reaches, or with `both_times`, that
  // either time does. Only the first has the other fields' amounts.
  void SplitWaits(EventBlock& block, Nanoseconds bin_length, bool both_times) const;
  bool HasUniformWeightIn(const EventBlock& block) const {
    return !weighs_waits_ && weight_.IsUniformIn(block);
  }
  bool empty() const;

 private:
  struct Source {
    std::shared_ptr<const Profile> copy;
    Selection selection;
  };

  static Source Transformed(const Profile& profile, const Selection& selection);
  View(Source source, const Profile& profile);
  uint64_t ClippedWait(const EventBlock& block, size_t row) const;

  std::shared_ptr<const Profile> copy_;
  const Profile* profile_;
  const EventSet* events_;
  EventFilter filter_;
  Weight weight_;
  bool weighs_waits_;
  std::optional<size_t> delay_field_;  // A thread is ready only after it has been blocked.
  std::vector<size_t> wait_fields_;    // Blocked and ready, if one of them is the weight.
};

}  // namespace cairn
