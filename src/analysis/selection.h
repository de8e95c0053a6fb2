#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace cairn {

// Which events to look at, in the user's words. An empty text selects the default.
struct Selection {
  std::string event;
  std::string weight;
  // An event must match one of each list that is not empty.
  std::vector<std::string> processes;
  std::vector<std::string> threads;
  Nanoseconds from = 0;
  Nanoseconds to = kEndOfTime;
  std::vector<std::string> focus;   // A stack must have all of these,
  std::vector<std::string> ignore;  // and none of these.
};

// The part of a Selection that applies to every kind of event.
class EventFilter {
 public:
  EventFilter(const Profile& profile, const Selection& selection);

  bool HasThread(ThreadId thread) const { return threads_[thread] != 0; }
  bool HasStack(StackId stack) const { return stacks_.empty() || stacks_[stack]; }
  Nanoseconds from() const { return from_; }
  Nanoseconds to() const { return to_; }

  // Calls visit(row), in time order.
  void ForEachRow(const EventTable& table, auto visit) const {
    const size_t end = table.LowerBound(to_);
    for (size_t row = table.LowerBound(from_); row < end; ++row) {
      if (HasThread(table.threads[row]) && HasStack(table.stacks[row])) visit(row);
    }
  }

 private:
  std::vector<uint8_t> threads_;
  std::vector<bool> stacks_;  // Empty if all are selected.
  Nanoseconds from_;
  Nanoseconds to_;
};

// Says which part of a selection matches nothing, and what comes near it.
std::string ExplainEmptySelection(const Profile& profile, const Selection& selection);

}  // namespace cairn
