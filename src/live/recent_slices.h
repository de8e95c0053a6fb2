#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "agent/slicer.h"

namespace cairn {

// The samples of the last seconds. Any thread may use it.
class RecentSlices {
 public:
  using Slices = std::deque<std::shared_ptr<const Profile>>;

  explicit RecentSlices(Nanoseconds length) : length_(length) {}

  void Add(Slice slice);
  // Oldest first.
  Slices Get() const;

 private:
  const Nanoseconds length_;
  mutable std::mutex mutex_;
  Slices slices_;
};

// As one recording.
ProfileBuilder JoinSlices(const RecentSlices::Slices& slices);

}  // namespace cairn
