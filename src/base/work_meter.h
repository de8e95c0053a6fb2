#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace cairn {

// Counts the steps of a job that may take long, so that the terminal or the viewer can show how far
// it is without a callback through every analysis. Any thread may use it.
class WorkMeter {
 public:
  explicit WorkMeter(uint64_t steps);
  WorkMeter(const WorkMeter&) = delete;
  ~WorkMeter();

  void Advance(uint64_t steps);

  // How much of the jobs that are running now is done. Absent if none is.
  static std::optional<double> PercentDone();

 private:
  uint64_t planned_;
  std::atomic<uint64_t> done_ = 0;
};

}  // namespace cairn
