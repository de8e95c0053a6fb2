#pragma once

#include <optional>

#include "profile/profile.h"
#include "profile/scan.h"

namespace cairn {

// One event of profile/waits.h. Its thread ran, left its CPU, was woken, and got a CPU again.
struct SwitchRow {
  ThreadId thread = 0;
  StackId stack = 0;
  Nanoseconds ran_from = 0;
  Nanoseconds left = 0;
  Nanoseconds woken = 0;
  Nanoseconds resumed = 0;
  std::string_view state;
  bool is_open = false;
  std::string_view waker_kind;
  std::optional<ThreadId> waker;
  StackId waker_stack = 0;
  std::string_view lock;
  uint64_t lock_address = 0;
  std::optional<ThreadId> holder;
};

// Reads those. The profile must outlive it, and them.
class SwitchRows {
 public:
  // Throws an Error if the profile has no context switches, or they lack a field.
  explicit SwitchRows(const Profile& profile);

  const EventSet& events() const { return events_; }
  // In time order. It also gives the waits that reach into the request's range.
  void ForEach(ScanRequest request, absl::FunctionRef<void(const SwitchRow&)> visit) const;

 private:
  size_t Need(std::string_view name, FieldType type) const;

  const Profile& profile_;
  const EventSet& events_;
  size_t blocked_, ready_, state_, open_, waker_kind_, waker_, waker_stack_;
  std::optional<size_t> ran_, lock_, lock_address_, holder_;
};

}  // namespace cairn
