#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.h"

namespace cairn {

// Chooses the agent's stride: of how many samples it takes one. It doubles that while the agent
// costs too much or loses samples, and halves it once there is room again.
class Governor {
 public:
  static constexpr uint16_t kLongestStride = 16;

  // Each counts from the agent's start.
  struct Reading {
    Nanoseconds time = 0;
    Nanoseconds cpu = 0;
    uint64_t lost_samples = 0;
  };
  struct Change {
    uint16_t stride = 1;
    double cpus_used = 0;
    uint64_t lost_samples = 0;
  };

  // `most_cpus` is the agent's allowance, such as 0.04 for 2% of two CPUs.
  explicit Governor(double most_cpus) : most_cpus_(most_cpus) {}

  uint16_t stride() const { return stride_; }
  // Absent if the stride stays.
  std::optional<Change> Judge(const Reading& now);

 private:
  double most_cpus_;
  uint16_t stride_ = 1;
  std::optional<Reading> last_;
  int over_ = 0;   // So many readings in a row were over the allowance,
  int under_ = 0;  // or far under it.
};

}  // namespace cairn
