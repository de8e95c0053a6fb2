#pragma once

#include <string>
#include <variant>
#include <vector>

#include "profile/profile.h"
#include "profile/time_range.h"

namespace cairn {

// One of the agent's segments, summed for a server. The same segment always gives the same rows in
// the same order, so a number of rows says how much of it has been delivered.
class Shipment {
 public:
  // The samples of one kind that a thread has in one stack.
  struct Row {
    bool is_off_cpu = false;
    ProcessId process = 0;
    ThreadId thread = 0;
    StackId stack = 0;
    int64_t count = 0;
    int64_t nanoseconds = 0;
  };
  // A frame, or a text that stands for what is missing.
  using Place = std::variant<FrameId, std::string_view>;

  // Its stacks are shown as `--frames mixed` shows them. Throws an Error if it is damaged.
  explicit Shipment(Profile segment);

  const Profile& profile() const { return profile_; }
  const std::vector<Row>& rows() const { return rows_; }
  DatedSpan span() const { return span_; }
  int64_t period() const { return period_; }  // The CPU time that a count of one stands for.

  // Innermost first. Past `most_lines`, inlined calls included, the middle is left out.
  std::vector<Place> PlacesOf(StackId stack, size_t most_lines = SIZE_MAX) const;
  // Sixteen bytes that are the same whenever these rows are sent, and differ for any others.
  std::string IdOf(const Row& first, size_t count) const;

 private:
  Profile profile_;
  std::vector<Row> rows_;
  DatedSpan span_;
  int64_t period_ = 0;
};

uint64_t CountSamples(std::span<const Shipment::Row> rows);

}  // namespace cairn
