#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/scan.h"

namespace cairn {

// Which frames are shown where an interpreter's lie among the native ones.
enum class FrameChoice : uint8_t {
  kAll,
  kMixed,    // Both kinds, without the interpreter's loop and the functions through which it calls.
  kRuntime,  // Only the interpreter's, in a stack that has any.
  kNative,
};

// Changes to the shape of the stacks. See analysis/transform/transform.h.
struct Transforms {
  bool rejoin = false;
  std::string start_at;            // Keeps the stacks with this function, from its outermost call.
  std::vector<std::string> merge;  // These functions' weight and callees go to their callers.
  std::vector<std::string> collapse_modules;  // Each run of frames in these becomes one frame.
  bool collapse_recursion = false;            // A function is in a stack at most once.
  FrameChoice frames = FrameChoice::kAll;

  bool operator==(const Transforms&) const = default;
  bool empty() const { return *this == Transforms(); }
};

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
  Transforms transforms;
  // Exactly these threads, in rising order. Their own IDs can repeat, as after an exec.
  std::optional<std::vector<ThreadId>> exact_threads;
  bool allows_negative = false;  // Most pictures and formats cannot show such a weight.

  bool operator==(const Selection&) const = default;
};

// Whether the user's word is a process's or a thread's ID, or a part of its name.
bool MatchesTask(const std::string& wanted, uint32_t id, const std::string& name);

// The part of a Selection that applies to every kind of event.
class EventFilter {
 public:
  EventFilter(const Profile& profile, const Selection& selection);

  bool HasThread(ThreadId thread) const { return threads_[thread] != 0; }
  bool HasStack(StackId stack) const { return stacks_.empty() || stacks_[stack]; }
  Nanoseconds from() const { return from_; }
  Nanoseconds to() const { return to_; }

  // Asks for the events that pass, with these columns. The filter must outlive the scan.
  ScanRequest Request(const Columns& columns) const;

 private:
  std::vector<uint8_t> threads_;
  std::vector<bool> stacks_;  // Empty if all are selected.
  Nanoseconds from_;
  Nanoseconds to_;
};

// Where a picture of the selection ends. It may show time after the recording's end.
inline Nanoseconds EndOfPicture(const Profile& profile, const Selection& selection) {
  return std::max(selection.from, selection.to == kEndOfTime ? profile.Duration() : selection.to);
}

// Whether there are events, and all are at time zero, as from folded stacks or pprof.
bool LacksTimes(const Profile& profile);

// One sentence for each part of a selection that has no effect, such as a name that matches
// nothing.
std::vector<std::string> ExplainIdlePatterns(const Profile& profile, const Selection& selection);

// Says which part of a selection matches nothing, and what comes near it.
std::string ExplainEmptySelection(const Profile& profile, const Selection& selection);

}  // namespace cairn
